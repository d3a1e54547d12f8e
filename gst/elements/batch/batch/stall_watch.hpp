#pragma once

#include <functional>
#include <map>
#include <optional>

#include "gst/core/slot.hpp"
#include "gst/elements/batch/batch/clock_wait.hpp"

namespace cudatensor::gst {

/// Notices a live source that has sent no frame for too long, and when a report on all of them is
/// due. Any thread may call it.
class StallWatch {
 public:
  struct Alarm {
    /// Each with the name of its last frame, if it has sent any.
    std::map<int, SharedText> sources;
    std::optional<double> report_seconds;  ///< Since the last report. None for a stall.
  };

  /// Forgets what is known of the sources.
  void start();
  void stop();

  /// 0: never.
  void set_timeout(GstClockTime timeout);
  void set_report_interval(GstClockTime interval);

  /// Each source's time starts anew. Without a clock, none stalls.
  void set_clock(const RunningClock& running);

  void add(int source);
  void remove(int source);
  void set_live(int source, bool is_live);
  void set_ended(int source, bool has_ended);

  /// Returns whether the source had stalled.
  bool note_frame(int source, const SharedText& name);

  /// Blocks until a source stalls, which each does once until its next frame, or a report is due.
  /// None after stop().
  std::optional<Alarm> wait();

 private:
  struct Source {
    GstClockTime last_frame = 0;
    SharedText name;
    std::optional<bool> is_live;
    bool has_ended = false;
    bool has_stalled = false;
  };

  template <class Edit>
  void change(const Edit& edit);

  BriefMutex mutex_;
  ClockWait changed_;
  std::map<int, Source> sources_;
  RunningClock running_;
  GstClockTime timeout_ = 0;
  GstClockTime report_interval_ = 0;
  GstClockTime last_report_ = 0;
  bool any_is_live_ = false;
  bool is_started_ = false;
};

}  // namespace cudatensor::gst
