#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>

#include "gst/core/ref.hpp"
#include "gst/elements/batch/batch/brief_mutex.hpp"

namespace cudatensor::gst {

/// The pipeline's running time, as an element sees it while it plays.
struct RunningClock {
  Ref<GstClock> clock;  ///< Null unless playing.
  GstClockTime base_time = 0;

  /// None unless playing.
  GstClockTime now() const {
    if (!clock) return GST_CLOCK_TIME_NONE;
    return std::max(gst_clock_get_time(clock.get()), base_time) - base_time;
  }
};

/// A condition variable for one thread, whose deadline is a running time. All calls need the lock.
class ClockWait {
 public:
  /// Returns at `deadline`, if there is one, or at a wake().
  void wait(std::unique_lock<BriefMutex>& lock, const RunningClock& running,
            GstClockTime deadline) {
    if (!running.clock || deadline >= GST_CLOCK_TIME_NONE - running.base_time)
      return woken_.wait(lock);
    GstClockID alarm =
        gst_clock_new_single_shot_id(running.clock.get(), running.base_time + deadline);
    alarm_ = alarm;
    lock.unlock();
    gst_clock_id_wait(alarm, nullptr);
    lock.lock();
    alarm_ = nullptr;
    gst_clock_id_unref(alarm);
  }

  /// Returns whether it was woken before `patience` ran out.
  bool wait_for(std::unique_lock<BriefMutex>& lock, std::chrono::microseconds patience) {
    return woken_.wait_for(lock, patience) == std::cv_status::no_timeout;
  }

  void wake() {
    woken_.notify_one();
    if (alarm_ != nullptr) gst_clock_id_unschedule(alarm_);
  }

 private:
  std::condition_variable_any woken_;
  GstClockID alarm_ = nullptr;
};

}  // namespace cudatensor::gst
