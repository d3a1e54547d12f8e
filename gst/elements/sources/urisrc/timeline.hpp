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

  /// A paced stream's packets wait for their turn if they come early. A playlist's also move the
  /// others if they come late.
  enum class Pace { none, stream, playlist };

  /// With no `dts`, it follows the packet before it.
  Times place(std::optional<int64_t> pts, std::optional<int64_t> given_dts, int64_t now,
              Pace pace) {
    const bool is_paced = pace != Pace::none;
    const int64_t dts = given_dts.value_or(last_.value_or(0));
    const bool is_a_break = !last_ || dts < *last_ - kSecond || dts > *last_ + 10 * kSecond;
    if (is_a_break) offset_ = std::max(now, last_ ? *last_ + offset_ + kSecond / 25 : 0) - dts;
    if (is_paced && given_dts) follow_delay(now - dts - offset_, now, pace);
    // A camera whose clock is fast must not leave us ever further behind.
    if (is_paced && !is_a_break && (dts - first_) / (60 * kSecond) > minutes_) {
      offset_ -= kSecond / 100;
      ++minutes_;
    }
    if (is_a_break) std::tie(first_, minutes_) = std::pair(dts, 0);
    last_ = dts;
    constexpr int64_t kDecoding = kSecond / 25;
    return {is_paced ? dts + offset_ : now,
            pts.value_or(dts + ++untimed_ % 1000) + offset_ + kDecoding};
  }

 private:
  static constexpr int64_t kSecond = GST_SECOND;

  // After a pause in the network a stream catches up, and then must not stay behind.
  void follow_delay(int64_t delay, int64_t now, Pace pace) {
    if (delay < kSecond / 4) return late_.reset();
    if (pace == Pace::stream && late_ && now < late_->since + kSecond) return;
    if (pace == Pace::stream && (!late_ || delay < late_->delay - kSecond / 10)) {
      late_ = Late{now, delay};
    } else {
      offset_ += delay;
    }
  }

  struct Late {
    int64_t since;
    int64_t delay;
  };
  std::optional<Late> late_;
  int64_t untimed_ = 0;  // It keeps the times of packets without a PTS apart.
  std::optional<int64_t> last_;
  int64_t first_ = 0;
  int64_t minutes_ = 0;
  int64_t offset_ = 0;
};

}  // namespace cudatensor::gst
