#include "gst/elements/sources/urisrc/backlog.hpp"

namespace cudatensor::gst {

void Backlog::reset(bool is_open) {
  const std::lock_guard lock(mutex_);
  drop(units_.size());
  dropped_ = 0;
  is_open_ = is_open;
  is_behind_ = false;
  needs_key_ = has_gap_ = true;
  closed_.notify_all();
}

void Backlog::set_slack(Clock::duration slack) {
  const std::lock_guard lock(mutex_);
  slack_ = slack;
}

void Backlog::add(Unit unit) {
  constexpr size_t kMostBytes = size_t{64} << 20, kMostUnits = 8192;
  constexpr std::chrono::seconds kMostAhead(10);
  std::unique_lock lock(mutex_);
  const auto is_closed = [&] { return !is_open_; };
  const auto is_full = [&] { return bytes_ > kMostBytes || units_.size() > kMostUnits; };
  if (const auto from = is_full() ? unit.due : unit.due - kMostAhead; from > Clock::now())
    closed_.wait_until(lock, from, is_closed);
  if (!is_open_) return;
  if (is_full()) {
    drop(units_.size());
    needs_key_ = true;
  }
  needs_key_ &= !unit.is_key;
  if (needs_key_) return void(++dropped_);
  const bool is_key = unit.is_key;
  bytes_ += units_.emplace_back(std::move(unit)).bytes();
  if (is_key) catch_up(Clock::now());
  lock.unlock();
  watch_.wake();
}

std::optional<std::shared_ptr<const Coding>> Backlog::wait() {
  for (Clock::time_point due = Clock::now(); watch_.wait_for_news(due);) {
    const std::lock_guard lock(mutex_);
    catch_up(Clock::now());
    due = units_.empty() ? Clock::time_point::max() : units_.front().due;
    if (due <= Clock::now()) return units_.front().coding;
  }
  return std::nullopt;
}

std::optional<Backlog::Unit> Backlog::take(const Coding* coding) {
  const std::lock_guard lock(mutex_);
  catch_up(Clock::now());
  if (units_.empty() || units_.front().due > Clock::now() || units_.front().coding.get() != coding)
    return std::nullopt;
  Unit unit = std::move(units_.front());
  units_.pop_front();
  bytes_ -= unit.bytes();
  unit.follows_gap = std::exchange(has_gap_, false);
  unit.origin.skipped = std::exchange(dropped_, 0);
  return unit;
}

bool Backlog::is_behind() {
  const std::lock_guard lock(mutex_);
  const Clock::time_point now = Clock::now();
  is_behind_ = (is_behind_ || is_old(now)) && !units_.empty() && units_.front().coding &&
               units_.front().due <= now;
  return is_behind_;
}

bool Backlog::is_old(Clock::time_point now) const {
  constexpr std::chrono::milliseconds kOld(400);
  return !units_.empty() && units_.front().due < now - kOld - slack_;
}

void Backlog::catch_up(Clock::time_point now) {
  if (!is_old(now)) return;
  is_behind_ = true;
  size_t newest_key = 0;
  for (size_t i = 0; i < units_.size() && units_[i].coding && units_[i].due <= now; ++i) {
    if (units_[i].is_key) newest_key = i;
  }
  drop(newest_key);
}

void Backlog::drop(size_t count) {
  has_gap_ |= count > 0;
  dropped_ += count;
  for (; count > 0; --count, units_.pop_front()) bytes_ -= units_.front().bytes();
}

}  // namespace cudatensor::gst
