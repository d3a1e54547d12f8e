#include "gst/core/completion.hpp"

#include <algorithm>
#include <utility>

#include "tensor/error.hpp"

namespace cudatensor::gst {

Completion::~Completion() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  needed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

bool Completion::may_share_event(bool may_rush, Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  const bool is_close = now < std::exchange(last_job_, now) + kClosely;
  close_jobs_ = may_rush && is_close ? close_jobs_ + 1 : 0;
  return is_in_rush() && (added_ + 1) % (kRush / 2) != 0;
}

void Completion::release_after(Event event, Held held) {
  Lock lock(mutex_);
  if (!thread_.joinable()) thread_ = std::thread([this] { run(); });
  pending_.push_back({std::move(event), std::move(held)});
  if (pending_.size() == 1 && !is_resting_) needed_.notify_one();
  const size_t due = std::max(++added_, max_pending()) - max_pending();
  if (released_ < due) release_older_half_if_ended(lock);
  wait_for_release_of(due, lock);
}

void Completion::drain() {
  Lock lock(mutex_);
  do wait_for_release_of(added_, lock);
  while (released_ < added_);
}

void Completion::release_older_half_if_ended(Lock& lock) {
  const Event event = pending_[std::max<size_t>(pending_.size() / 2, 1) - 1].event;
  lock.unlock();
  const bool has_ended = event.is_done();
  lock.lock();
  if (has_ended) release_up_to(event, lock);
}

void Completion::release_up_to(const Event& ended, Lock& lock) {
  std::vector<Pending> done;
  done.reserve(pending_.size());
  for (; !pending_.empty() && ended.covers(pending_.front().event); pending_.pop_front())
    done.push_back(std::move(pending_.front()));
  const size_t count = done.size();
  lock.unlock();
  done.clear();
  lock.lock();
  released_ += count;
  while (!waiters_.empty() && waiters_.begin()->first <= released_)
    waiters_.extract(waiters_.begin()).mapped()->notify_one();
}

void Completion::wait_for_release_of(size_t jobs, Lock& lock) {
  if (released_ < jobs) {
    std::condition_variable turn;
    waiters_.emplace(jobs, &turn);
    needed_.notify_one();
    turn.wait(lock, [&] { return released_ >= jobs; });
  }
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void Completion::run() {
  Lock lock(mutex_);
  for (;;) {
    needed_.wait(lock, [&] { return closing_ || !pending_.empty(); });
    if (pending_.empty()) return;
    if (release_oldest_or_all(lock) || is_in_rush()) rest(lock);
  }
}

// Returns whether it was all.
bool Completion::release_oldest_or_all(Lock& lock) {
  const Event oldest = pending_.front().event;
  const Event newest = pending_.back().event;
  lock.unlock();
  const Event* ended = &oldest;
  std::exception_ptr failure;
  try {
    oldest.synchronize();
    if (!oldest.covers(newest) && newest.is_done()) ended = &newest;
  } catch (const CudaError&) {
    failure = std::current_exception();
  }
  lock.lock();
  if (failure) failure_ = failure;
  release_up_to(*ended, lock);
  return ended->covers(newest);
}

void Completion::rest(Lock& lock) {
  constexpr std::chrono::microseconds kRest(100);
  const auto is_needed = [&] { return closing_ || !waiters_.empty(); };
  is_resting_ = true;
  const auto progress = [&] { return is_in_rush() ? added_ : released_; };
  size_t before = 0;
  do before = progress();
  while (!needed_.wait_for(lock, kRest, is_needed) && progress() != before);
  is_resting_ = false;
}

}  // namespace cudatensor::gst
