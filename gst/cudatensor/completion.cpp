#include "gst/cudatensor/completion.hpp"

#include <utility>

#include "tensor/error.hpp"

namespace cudatensor::gst {

Completion::Completion() : thread_([this] { run(); }) {}

Completion::~Completion() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  added_.notify_one();
  thread_.join();
}

void Completion::release_after(Event event, Held held) {
  std::unique_lock lock(mutex_);
  pending_.push_back({std::move(event), std::move(held)});
  added_.notify_one();
  wait_for_fewer_than(kMaxPending + 1, lock);
}

void Completion::drain() {
  std::unique_lock lock(mutex_);
  wait_for_fewer_than(1, lock);
}

void Completion::wait_for_fewer_than(size_t count, std::unique_lock<std::mutex>& lock) {
  released_.wait(lock, [&] { return pending_.size() < count; });
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void Completion::run() {
  std::unique_lock lock(mutex_);
  for (;;) {
    added_.wait(lock, [&] { return closing_ || !pending_.empty(); });
    if (pending_.empty()) return;
    // It stays in the queue, and so counts, until it is released. Adding does not move it.
    Pending& oldest = pending_.front();
    lock.unlock();
    std::exception_ptr failure;
    try {
      oldest.event.synchronize();
    } catch (const CudaError&) {
      failure = std::current_exception();
    }
    oldest.held.clear();
    lock.lock();
    if (failure) failure_ = failure;
    pending_.pop_front();
    released_.notify_all();
  }
}

}  // namespace cudatensor::gst
