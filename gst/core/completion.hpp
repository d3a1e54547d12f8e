#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "tensor/stream.hpp"

namespace cudatensor::gst {

/// Releases what queued work reads as soon as that work ends. It has a thread of its own because a
/// CUDA callback must not call CUDA, which the release of a buffer may do.
///
/// A GPU that keeps up leaves the host to set the pace, and then that thread's calls would only
/// fight the streaming thread's for the driver's lock. So it rests for a moment whenever it has
/// caught up, and throughout a rush, or for as long as whoever adds jobs also releases them.
class Completion {
 public:
  /// How many jobs a streaming thread may be ahead of the GPU.
  static constexpr size_t kMaxPending = 8;

  /// A rush begins once this many jobs have followed each other closely, and allows as many to be
  /// pending. An event would be much of the cost of such a job, so each half of them shares one.
  static constexpr size_t kRush = 32;
  static constexpr std::chrono::microseconds kClosely{50};

  using Clock = std::chrono::steady_clock;

  using Held = std::vector<std::shared_ptr<void>>;

  Completion() = default;
  Completion(const Completion&) = delete;
  Completion& operator=(const Completion&) = delete;

  /// Waits for all that is pending.
  ~Completion();

  /// Notes that a job is about to be added, and says whether it may leave its event to a later one.
  bool may_share_event(bool may_rush, Clock::time_point now = Clock::now());

  /// Waits until this job is among the oldest that may be pending, so that threads go on in turn.
  /// Throws if earlier work has failed on the GPU.
  void release_after(Event event, Held held);

  /// Waits for all that is pending. Throws if any of it has failed on the GPU.
  void drain();

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Pending {
    Event event;
    Held held;
  };

  bool is_in_rush() const { return close_jobs_ >= kRush; }
  size_t max_pending() const { return is_in_rush() ? kRush : kMaxPending; }

  void run();
  bool release_oldest_or_all(Lock& lock);
  void rest(Lock& lock);
  void release_older_half_if_ended(Lock& lock);
  void release_up_to(const Event& ended, Lock& lock);
  void wait_for_release_of(size_t jobs, Lock& lock);

  std::mutex mutex_;
  std::condition_variable needed_;
  std::deque<Pending> pending_;
  size_t added_ = 0;
  size_t released_ = 0;
  size_t close_jobs_ = 0;  // In a row.
  Clock::time_point last_job_;
  std::multimap<size_t, std::condition_variable*> waiters_;  // By the released_ that each needs.
  std::exception_ptr failure_;
  bool is_resting_ = false;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace cudatensor::gst
