#include "gst/cudatensor/completion.hpp"

#include <algorithm>
#include <utility>

#include "tensor/error.hpp"

namespace cudatensor::gst {
namespace {

constexpr std::chrono::microseconds kWakeUpTime(30);
constexpr std::chrono::microseconds kStandByTime(100);
constexpr size_t kQuickJobsToStandBy = 32;

}  // namespace

Completion::Completion() : thread_([this] { run(); }) {}

Completion::~Completion() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  needed_.notify_one();
  thread_.join();
}

void Completion::release_after(Event event, Held held) {
  Lock lock(mutex_);
  pending_.push_back({std::move(event), std::move(held)});
  const Clock::time_point now = Clock::now();
  quick_jobs_ = now - std::exchange(last_job_, now) < kWakeUpTime ? quick_jobs_ + 1 : 0;
  if (pending_.size() == 1) needed_.notify_one();
  const size_t due = std::max(++added_, kMaxPending) - kMaxPending;
  if (released_ < due) release_older_half_if_ended(lock);
  wait_for_release_of(due, lock);
}

void Completion::drain() {
  Lock lock(mutex_);
  do wait_for_release_of(added_, lock);
  while (released_ < added_);
}

void Completion::release_older_half_if_ended(Lock& lock) {
  const Event event = pending_[pending_.size() / 2].event;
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

bool Completion::may_stand_by() const {
  return !closing_ && waiters_.empty() && quick_jobs_ >= kQuickJobsToStandBy &&
         Clock::now() - last_job_ < kWakeUpTime;
}

void Completion::run() {
  Lock lock(mutex_);
  for (;;) {
    while (may_stand_by()) needed_.wait_for(lock, kStandByTime);
    needed_.wait(lock, [&] { return closing_ || !pending_.empty(); });
    if (pending_.empty()) return;
    const Event oldest = pending_.front().event;
    lock.unlock();
    std::exception_ptr failure;
    try {
      oldest.synchronize();
    } catch (const CudaError&) {
      failure = std::current_exception();
    }
    lock.lock();
    if (failure) failure_ = failure;
    release_up_to(oldest, lock);
  }
}

}  // namespace cudatensor::gst
