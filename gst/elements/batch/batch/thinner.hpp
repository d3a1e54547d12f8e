#pragma once

#include <gst/gst.h>

#include <optional>

namespace cudatensor::gst {

/// Picks frames so that on average no more than a given number a second pass.
class Thinner {
 public:
  /// A `rate` of 0 lets all pass.
  bool passes(GstClockTime time, double rate) {
    if (rate == 0) return true;
    const double seconds = static_cast<double>(time) / GST_SECOND;
    const double interval = 1 / rate;
    // After a jump in time, either way, the schedule starts again instead of catching up.
    if (!due_ || seconds > *due_ + interval || seconds < *due_ - 2 * interval) due_ = seconds;
    // Containers round timestamps to the millisecond.
    constexpr double kSlack = 1e-3;
    if (seconds + kSlack < *due_) return false;
    *due_ += interval;
    return true;
  }

 private:
  std::optional<double> due_;  // In seconds.
};

}  // namespace cudatensor::gst
