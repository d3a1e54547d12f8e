#pragma once

#include <functional>
#include <thread>

#include "gst/elements/batch/batch/clock_wait.hpp"

namespace cudatensor::gst {

/// Does a piece of work again and again on a thread of its own, by the pipeline's clock.
class Pacer {
 public:
  /// It gets the running time, and returns that of its next turn. None ends the turns.
  using Work = std::function<GstClockTime(GstClockTime now)>;

  Pacer() = default;
  Pacer(const Pacer&) = delete;
  Pacer& operator=(const Pacer&) = delete;
  ~Pacer() { stop(); }

  /// Without a clock, the work waits.
  void set_clock(const RunningClock& running) {
    const std::lock_guard lock(mutex_);
    running_ = running;
    changed_.wake();
  }

  /// Does nothing if it has been started.
  void start(GstClockTime first_turn, const Work& work) {
    if (thread_.joinable()) return;
    is_stopping_ = false;
    thread_ = std::thread([this, first_turn, work] { run(first_turn, work); });
  }

  /// Waits for a turn that is under way.
  void stop() {
    if (!thread_.joinable()) return;
    std::unique_lock lock(mutex_);
    is_stopping_ = true;
    changed_.wake();
    lock.unlock();
    thread_.join();
  }

 private:
  void run(GstClockTime due, const Work& work) {
    std::unique_lock lock(mutex_);
    while (!is_stopping_ && GST_CLOCK_TIME_IS_VALID(due)) {
      const GstClockTime now = running_.now();
      if (!GST_CLOCK_TIME_IS_VALID(now) || now < due) {
        changed_.wait(lock, running_, due);
        continue;
      }
      lock.unlock();
      due = work(now);
      lock.lock();
    }
  }

  BriefMutex mutex_;
  ClockWait changed_;
  RunningClock running_;
  bool is_stopping_ = false;
  std::thread thread_;
};

}  // namespace cudatensor::gst
