#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "tensor/stream.hpp"

namespace cudatensor::gst {

/// Releases what queued work reads as soon as that work ends. It has a thread of its own because a
/// CUDA callback must not call CUDA, which the release of a buffer may do.
class Completion {
 public:
  /// How many jobs a streaming thread may be ahead of the GPU.
  static constexpr size_t kMaxPending = 8;

  using Held = std::vector<std::shared_ptr<void>>;

  Completion();
  Completion(const Completion&) = delete;
  Completion& operator=(const Completion&) = delete;

  /// Waits for all that is pending.
  ~Completion();

  /// Waits while too much is pending. Throws if earlier work has failed on the GPU.
  void release_after(Event event, Held held);

  /// Waits for all that is pending. Throws if any of it has failed on the GPU.
  void drain();

 private:
  struct Pending {
    Event event;
    Held held;
  };

  void run();
  void wait_for_fewer_than(size_t count, std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::condition_variable added_;
  std::condition_variable released_;
  std::deque<Pending> pending_;
  std::exception_ptr failure_;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace cudatensor::gst
