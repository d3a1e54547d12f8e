// What cudatrack and the elements after it must agree on, so that a track ends for all at once.
#pragma once

#include "gst/core/slot.hpp"
#include "gst/elements/base/own_query.hpp"
#include "kernels/track/tracker.hpp"

namespace cudatensor::gst {

/// One source's time in seconds. Frames whose timestamps say nothing count as 30 a second.
class FrameClock {
 public:
  double time_of(const Slot& frame) {
    const std::optional<int64_t> stamp = frame.running_time ? frame.running_time : frame.pts;
    if (stamp && stamp_ && stamp != stamp_) {
      seconds_ += static_cast<double>(*stamp - *stamp_) / 1e9;
    } else {
      seconds_ += static_cast<double>(std::max<int64_t>(frame.frame - frame_, 1)) / 30;
    }
    stamp_ = stamp;
    frame_ = frame.frame;
    return seconds_;
  }

 private:
  double seconds_ = 0;
  std::optional<int64_t> stamp_;
  int64_t frame_ = 0;
};

inline constexpr const char* kTrackQuery = "cudatensor-track-options";

/// Those of the cudatrack upstream of a sink pad, or else the defaults.
inline TrackOptions query_track_options(GstPad* pad) {
  return ask_peer<TrackOptions>(pad, kTrackQuery);
}

/// Null if it is another query.
inline TrackOptions* track_options_in(GstQuery* query) {
  return answer_in<TrackOptions>(query, kTrackQuery);
}

}  // namespace cudatensor::gst
