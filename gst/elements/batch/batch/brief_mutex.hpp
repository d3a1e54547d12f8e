#pragma once

#include <atomic>
#include <chrono>
#include <mutex>

namespace cudatensor::gst {

/// A mutex for sections that are over sooner than a thread can fall asleep and be woken. A thread
/// that finds it taken keeps trying for a moment. If it slept at once, each unlock would have to
/// wake the next thread, and a crowd of them would pass no faster than they wake. It has a cache
/// line to itself, or those who keep trying would slow the holder's work on the data beside it.
class alignas(64) BriefMutex {
 public:
  void lock() {
    if (!mutex_.try_lock() && !keep_trying()) mutex_.lock();
    is_taken_.store(true, std::memory_order_relaxed);
  }

  void unlock() {
    is_taken_.store(false, std::memory_order_relaxed);
    mutex_.unlock();
  }

 private:
  bool keep_trying() {
    using Clock = std::chrono::steady_clock;
    constexpr std::chrono::microseconds kPatience(20);
    for (const auto end = Clock::now() + kPatience; Clock::now() < end;) {
      if (!is_taken_.load(std::memory_order_relaxed) && mutex_.try_lock()) return true;
    }
    return false;
  }

  std::mutex mutex_;
  std::atomic<bool> is_taken_ = false;  // A hint: reading it does not slow the holder.
};

}  // namespace cudatensor::gst
