#pragma once

#include <cstdint>
#include <optional>

namespace cudatensor::gst {

/// Whether one source is open. It starts closed, and changes only after its frames have disagreed
/// with it for long enough. Times are in nanoseconds.
class GateState {
 public:
  bool is_open() const { return is_open_; }

  /// Returns whether the state changed. A frame without a time does not move the time on.
  bool observe(bool matches, std::optional<int64_t> time, uint64_t hold, uint64_t release) {
    if (matches == is_open_) {
      restart_timer();
      return false;
    }
    if (time && (!disagrees_since_ || *time < *disagrees_since_)) disagrees_since_ = time;
    const uint64_t elapsed = time ? *time - *disagrees_since_ : 0;
    if (elapsed < (is_open_ ? release : hold)) return false;
    is_open_ = matches;
    restart_timer();
    return true;
  }

  void restart_timer() { disagrees_since_.reset(); }

 private:
  bool is_open_ = false;
  std::optional<int64_t> disagrees_since_;
};

}  // namespace cudatensor::gst
