#include "gst/elements/sources/urisrc/watch.hpp"

#include <algorithm>

#include "tensor/error.hpp"

namespace cudatensor::gst {
namespace {

// Cameras that save bandwidth send key frames tens of seconds apart.
constexpr std::chrono::seconds kLongestKeyFrameInterval{60};
constexpr std::chrono::seconds kLongestStart{15};

}  // namespace

Watch::Clock::duration Watch::duration_of(GstClockTime time) {
  constexpr std::chrono::nanoseconds kCentury = std::chrono::years(100);
  return std::chrono::nanoseconds(std::min<GstClockTime>(time, kCentury.count()));
}

void Watch::reset(Wish wish) {
  const std::lock_guard lock(mutex_);
  wish_ = wish;
}

void Watch::ask(Wish wish) {
  const std::lock_guard lock(mutex_);
  if (wish == wish_ || (wish_ >= Wish::end && wish < wish_)) return;
  wish_ = wish;
  interrupted_ = true;
  changed_.notify_all();
}

void Watch::fail(Failure failure) {
  const std::lock_guard lock(mutex_);
  if (is_over()) return;
  connection_.failure = std::move(failure);
  changed_.notify_all();
}

void Watch::note_data() {
  const std::lock_guard lock(mutex_);
  const Clock::time_point now = Clock::now();
  if (connection_.frames == 0 && now < connection_.began + kLongestKeyFrameInterval)
    connection_.last_alive = std::max(connection_.last_alive, now);
}

void Watch::allow_for_start() {
  const std::lock_guard lock(mutex_);
  connection_.last_alive = std::max(connection_.last_alive, Clock::now() + kLongestStart);
}

void Watch::lift_timeout() {
  const std::lock_guard lock(mutex_);
  connection_.stall_timeout = duration_of(GST_CLOCK_TIME_NONE);
}

std::optional<uint64_t> Watch::begin_frame() {
  const std::lock_guard lock(mutex_);
  if (is_over()) return std::nullopt;
  connection_.is_in_frame = true;
  if (connection_.frames == 0) changed_.notify_all();
  return connection_.frames++;
}

void Watch::end_frame() {
  const std::lock_guard lock(mutex_);
  connection_.is_in_frame = false;
  connection_.last_alive = Clock::now();
}

bool Watch::has_frames() const {
  const std::lock_guard lock(mutex_);
  return connection_.frames > 0;
}

Watch::Wish Watch::next_wish() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return wish_ != Wish::pause; });
  interrupted_ = false;
  return wish_;
}

void Watch::begin_connection(Clock::duration stall_timeout, Clock::duration delay) {
  const std::lock_guard lock(mutex_);
  const Clock::time_point now = Clock::now();
  connection_ = {.stall_timeout = stall_timeout, .began = now, .last_alive = now + delay};
}

bool Watch::wait_for_first_frame() {
  std::unique_lock lock(mutex_);
  while (!is_over() && connection_.frames == 0) wait_or_stall(lock);
  return connection_.frames > 0;
}

void Watch::wake() {
  const std::lock_guard lock(mutex_);
  has_news_ = true;
  changed_.notify_all();
}

bool Watch::wait_for_news(Clock::time_point until) {
  std::unique_lock lock(mutex_);
  const auto is_due = [&] { return is_over() || has_news_; };
  while (until == Clock::time_point::max() && !is_due()) wait_or_stall(lock);
  if (!is_due() && until > Clock::now()) changed_.wait_until(lock, until, is_due);
  has_news_ = false;
  return !is_over();
}

std::optional<Failure> Watch::wait_for_end() {
  std::unique_lock lock(mutex_);
  while (!is_over()) wait_or_stall(lock);
  return connection_.failure;
}

void Watch::sleep(Clock::duration time) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, time, [&] { return interrupted_; });
}

void Watch::wait_or_stall(std::unique_lock<std::mutex>& lock) {
  const Clock::time_point now = Clock::now();
  const Clock::time_point deadline =
      (connection_.is_in_frame ? now : connection_.last_alive) + connection_.stall_timeout;
  if (now < deadline) {
    changed_.wait_until(lock, deadline);
    return;
  }
  const std::chrono::duration<double> timeout = connection_.stall_timeout;
  connection_.failure = Failure{concat("no frame came for ", timeout.count(), " s")};
}

}  // namespace cudatensor::gst
