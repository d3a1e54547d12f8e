#pragma once

#include <gst/gst.h>

#include <algorithm>
#include <optional>
#include <tuple>

namespace cudatensor::gst {

/// Puts the timestamps of a container, such as HLS's, on the pipeline's running time.
class Timeline {
 public:
  struct Times {
    int64_t due;  ///< When to decode it.
    int64_t shown;
  };

  /// With `is_paced`, packets that come early wait for their turn, and late ones move the others.
  Times place(int64_t pts, int64_t dts, int64_t now, bool is_paced) {
    constexpr int64_t kSecond = GST_SECOND;
    const bool is_a_break = !last_ || dts < *last_ - kSecond || dts > *last_ + 10 * kSecond;
    if (is_a_break) offset_ = std::max(now, last_ ? *last_ + offset_ + kSecond / 25 : 0) - dts;
    if (is_paced && dts + offset_ < now - kSecond / 4) offset_ = now - dts;
    // A camera whose clock is fast must not leave us ever further behind.
    if (is_paced && !is_a_break && (dts - first_) / (60 * kSecond) > minutes_) {
      offset_ -= kSecond / 100;
      ++minutes_;
    }
    if (is_a_break) std::tie(first_, minutes_) = std::pair(dts, 0);
    last_ = dts;
    constexpr int64_t kDecoding = kSecond / 25;
    return {is_paced ? dts + offset_ : now, pts + offset_ + kDecoding};
  }

 private:
  std::optional<int64_t> last_;
  int64_t first_ = 0;
  int64_t minutes_ = 0;
  int64_t offset_ = 0;
};

}  // namespace cudatensor::gst
