#include "gst/elements/batch/batch/hub.hpp"

#include <algorithm>

#include "gst/elements/batch/request_pad.hpp"

namespace cudatensor::gst {

template <class Edit>
void BatchHub::change(const Edit& edit) {
  const std::lock_guard lock(mutex_);
  edit();
  for (const auto& [id, source] : sources_) {
    if (source->waits_for_room && may_go_on(*source)) source->room.notify_one();
  }
  task_wait_.wake();
}

void BatchHub::start(int batch_size) {
  change([&] {
    state_ = {.is_started = true, .batch_size = batch_size};
    queue_.rules.batch_size = 1;
    queue_.rules.fast_queue = 0;
    for (const auto& [id, source] : sources_) source->state = {};
  });
}

void BatchHub::stop() {
  change([&] {
    state_.is_started = false;
    queue_.clear();
  });
}

void BatchHub::set_rules(int max_queue, bool may_grow, GstClockTime timeout, bool stays_open) {
  change([&] {
    may_grow_ = may_grow;
    if (!may_grow) queue_.rules.fast_queue = 0;
    queue_.stays_open = stays_open;
    queue_.rules.max_queue = std::max(max_queue, 1);
    queue_.rules.timeout = timeout;
  });
}

void BatchHub::set_clock(const RunningClock& running) {
  change([&] { state_.running = running; });
}

std::shared_ptr<BatchHub::Source> BatchHub::add(const char* pad_name) {
  const std::lock_guard lock(mutex_);
  const std::optional<int> id = requested_id(pad_name, sources_);
  if (!id) return nullptr;
  queue_.add_source(*id);
  return sources_[*id] = std::make_shared<Source>(*id);
}

void BatchHub::remove(const Source& source) {
  change([&] {
    queue_.remove_source(source.id);
    sources_.erase(source.id);
  });
}

std::map<int, BatchHub::Counts> BatchHub::counts() {
  std::map<int, Counts> all;
  const std::lock_guard lock(mutex_);
  for (const auto& [id, source] : sources_) all[id] = source->state.counts;
  return all;
}

void BatchHub::close() {
  change([&] { queue_.is_closed = true; });
}

bool BatchHub::has_ended() {
  const std::lock_guard lock(mutex_);
  return state_.has_ended;
}

std::optional<GstClockTime> BatchHub::live_timeout() {
  const std::lock_guard lock(mutex_);
  return queue_.is_live ? std::optional(queue_.rules.timeout) : std::nullopt;
}

void BatchHub::set_live(Source& source, bool is_live, bool is_pushed) {
  change([&] {
    source.state.is_live = is_live && !is_pushed;
    if (is_pushed) queue_.deepen(source.id);
    queue_.is_live |= is_live;
  });
}

void BatchHub::set_flushing(Source& source, bool flushing) {
  change([&] { source.flushing = flushing; });
}

void BatchHub::begin_stream(const Source& source) {
  change([&] { queue_.add_source(source.id); });
}

void BatchHub::begin_segment(const Source& source, GstClockTime stream_time) {
  change([&] {
    queue_.set_resting(source.id, false);
    if (state_.needs_segment) state_.stream_time = stream_time;
  });
}

void BatchHub::end_segment(const Source& source) {
  change([&] { queue_.set_resting(source.id, true); });
}

void BatchHub::end_stream(const Source& source, bool is_told, SharedText name) {
  change([&] { queue_.end_source(source.id, is_told, std::move(name)); });
}

bool BatchHub::has_sent(const Source& source) {
  const std::lock_guard lock(mutex_);
  return queue_.has_sent(source.id);
}

BatchHub::Arrival BatchHub::note_arrival(Source& source) {
  const std::lock_guard lock(mutex_);
  if (state_.batch_size == 0) state_.batch_size = static_cast<int>(sources_.size());
  queue_.rules.batch_size = state_.batch_size;
  ++source.state.counts.received;
  Arrival arrival{running_time(), source.state.is_live == false};
  const size_t most =
      3 * queue_.rules.batch_size + queue_.open_sources() * (queue_.rules.max_queue + 1);
  if (std::exchange(state_.most_frames, most) != most) arrival.most_frames = most;
  return arrival;
}

void BatchHub::note_drop(Source& source) {
  const std::lock_guard lock(mutex_);
  ++source.state.counts.dropped;
}

void BatchHub::note_skipped(Source& source, uint64_t count) {
  const std::lock_guard lock(mutex_);
  source.state.counts.received += count;
  source.state.counts.dropped += count;
}

GstFlowReturn BatchHub::enqueue(Source& source, BatchQueue::Entry entry) {
  Lock lock(mutex_);
  return enqueue(lock, source, std::move(entry));
}

GstFlowReturn BatchHub::arrive_and_enqueue(Source& source, BatchQueue::Entry entry) {
  Lock lock(mutex_);
  ++source.state.counts.received;
  // Among files, the time of arrival decides nothing.
  entry.arrival = queue_.is_live ? running_time() : 0;
  entry.affordable /= std::max<size_t>(queue_.open_sources(), 1);
  return enqueue(lock, source, std::move(entry));
}

GstClockTime BatchHub::running_time() const {
  const GstClockTime now = state_.running.now();
  return GST_CLOCK_TIME_IS_VALID(now) ? now : 0;
}

GstFlowReturn BatchHub::enqueue(Lock& lock, Source& source, BatchQueue::Entry&& entry) {
  const bool is_live = source.state.is_live == true;
  if (is_live) {
    wait_out_burst(lock, source, entry.can_wait);
  } else if (queue_.is_live) {
    wait_until_needed(lock, source);
  }
  if (const GstFlowReturn flow = flow_for(source); flow != GST_FLOW_OK) return flow;
  if (entry.frame && is_live) source.state.counts.dropped += queue_.make_room(source.id);
  // Among files, a frame is offered before its thread waits, and so can leave without a wake-up.
  const bool must_wait = !queue_.is_live && !queue_.has_room(source.id, false);
  if (queue_.push(source.id, std::move(entry))) task_wait_.wake();
  if (must_wait) wait_until_needed(lock, source);
  return flow_for(source);
}

GstFlowReturn BatchHub::flow_for(const Source& source) const {
  return source.flushing ? GST_FLOW_FLUSHING : state_.flow;
}

bool BatchHub::may_go_on(const Source& source) const {
  if (flow_for(source) != GST_FLOW_OK) return true;
  if (source.state.is_live == true) return queue_.has_room(source.id, true);
  return queue_.need_of(source.id) != BatchQueue::Need::none;
}

// Frames come in bursts, which a consumer that keeps up should not lose to a moment's work.
// A camera that can wait also rides out a longer hitch. It may spend a tenth of its time so, or a
// consumer that is always slow would get old frames.
void BatchHub::wait_out_burst(Lock& lock, Source& source, bool can_wait) {
  constexpr std::chrono::milliseconds kGrace(5), kHitch(200);
  constexpr int kShare = 10;
  if (may_go_on(source)) return;
  const auto now = SteadyClock::now();
  auto& earned_from = source.state.patience_since;
  earned_from = std::max(earned_from, now - kShare * kHitch);
  const auto grace_end = (queue_.downstream_is_busy ? state_.busy_since : now) + kGrace;
  const auto end = can_wait ? std::max(grace_end, now + (now - earned_from) / kShare) : grace_end;
  source.waits_for_room = true;
  source.room.wait_until(lock, end, [&] { return may_go_on(source); });
  source.waits_for_room = false;
  earned_from = std::min(earned_from + kShare * (SteadyClock::now() - now), SteadyClock::now());
}

void BatchHub::wait_until_needed(Lock& lock, Source& source) {
  source.waits_for_room = true;
  source.room.wait(lock, [&] { return may_go_on(source); });
  source.waits_for_room = false;
}

std::optional<BatchHub::Step> BatchHub::next() {
  Lock lock(mutex_);
  queue_.downstream_is_busy = queue_.is_held_up = false;
  Step step;
  for (;;) {
    if (state_.flush || state_.flow != GST_FLOW_OK) return std::nullopt;
    step.next = queue_.pop(state_.running.now());
    const auto* wait = std::get_if<BatchQueue::Wait>(&step.next);
    if (wait == nullptr) break;
    wait_for_sources(lock, wait->until);
  }
  state_.has_ended = std::holds_alternative<BatchQueue::End>(step.next);
  queue_.downstream_is_busy = true;
  state_.busy_since = SteadyClock::now();
  if (const auto* batch = std::get_if<BatchQueue::Batch>(&step.next); batch != nullptr && may_grow_)
    follow_rate(batch->frames.size());
  if (std::exchange(state_.needs_segment, false)) {
    if (state_.batch_size == 0) state_.batch_size = std::max<int>(sources_.size(), 1);
    step.segment = {state_.batch_size, state_.stream_time};
  }
  const std::vector<std::shared_ptr<Source>> needed = sources_to_wake();
  lock.unlock();
  for (const auto& source : needed) source->room.notify_one();
  return step;
}

// To wake a thread costs more than a small frame does, so each should sleep for a millisecond.
void BatchHub::follow_rate(size_t frames) {
  constexpr std::chrono::milliseconds kQueued(2), kInterval(4);
  state_.frames_counted += frames;
  const auto elapsed = state_.busy_since - state_.counting_since;
  if (elapsed < kInterval) return;
  state_.counting_since = state_.busy_since;
  const size_t each =
      std::exchange(state_.frames_counted, 0) / std::max<size_t>(queue_.open_sources(), 1);
  queue_.rules.fast_queue = each * kQueued / elapsed;
}

void BatchHub::wait_for_sources(Lock& lock, GstClockTime until) {
  for (const auto& source : sources_to_wake()) source->room.notify_one();
  if (queue_.is_live || queue_.is_held_up) return task_wait_.wait(lock, state_.running, until);
  // Many files take long to bring a frame each, and are not held up as long as any of them does.
  constexpr std::chrono::microseconds kPatience(200);
  const uint64_t pushes = queue_.pushes();
  queue_.is_held_up = !task_wait_.wait_for(lock, kPatience) && queue_.pushes() == pushes;
}

// Files fill and drain in step. Woken all at once, they would keep the lock from the task, so of
// those that can wait only one is woken at a time.
std::vector<std::shared_ptr<BatchHub::Source>> BatchHub::sources_to_wake() {
  using Need = BatchQueue::Need;
  std::vector<std::shared_ptr<Source>> needed;
  bool has_early_one = false;
  for (const auto& [id, source] : sources_) {
    if (!source->waits_for_room) continue;
    const Need need = queue_.need_of(id);
    if (need == Need::none || (need == Need::soon && std::exchange(has_early_one, true))) continue;
    needed.push_back(source);
  }
  return needed;
}

void BatchHub::set_running(bool running) {
  change([&] { state_.flow = running ? GST_FLOW_OK : GST_FLOW_FLUSHING; });
}

void BatchHub::refuse(GstFlowReturn flow) {
  change([&] {
    if (state_.flow == GST_FLOW_OK) state_.flow = flow;
    state_.has_ended = true;
  });
}

bool BatchHub::begin_seek(guint32 seqnum, bool flushes, const std::vector<Source*>& sources) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(state_.seek_seqnum, seqnum) == seqnum) return false;
  for (Source* source : sources) source->state.awaits_flush = flushes;
  return true;
}

void BatchHub::end_seek(Source& source) {
  change([&] { source.state.awaits_flush = false; });
}

bool BatchHub::expect_segment(const Source& source) {
  const std::lock_guard lock(mutex_);
  return queue_.set_resting(source.id, false);
}

bool BatchHub::begin_flush(Source& source, guint32 seqnum) {
  bool reaches_downstream = false;
  change([&] {
    source.flushing = true;
    // A camera that is being stopped or replaced flushes too, which is no business of downstream's.
    const auto flushes = [](const auto& item) { return item.second->flushing; };
    const bool all_files_flush = !queue_.is_live && std::ranges::all_of(sources_, flushes);
    reaches_downstream =
        state_.is_started && !state_.flush && state_.flow != GST_FLOW_FLUSHING &&
        (source.state.awaits_flush || all_files_flush || state_.flow != GST_FLOW_OK);
    if (!reaches_downstream) return;
    state_.flush = seqnum;
    state_.needs_segment = true;
  });
  return reaches_downstream;
}

void BatchHub::restart() {
  change([&] {
    if (state_.flow != GST_FLOW_FLUSHING) state_.flow = GST_FLOW_OK;
    state_.has_ended = false;
    queue_.restart();
  });
}

void BatchHub::end_flush(Source& source) {
  change([&] {
    queue_.flush_source(source.id);
    source.flushing = source.state.awaits_flush = false;
  });
}

std::optional<guint32> BatchHub::take_ended_flush() {
  const std::lock_guard lock(mutex_);
  const auto is_flushing = [](const auto& item) {
    return item.second->flushing || item.second->state.awaits_flush;
  };
  if (state_.flow == GST_FLOW_FLUSHING || std::ranges::any_of(sources_, is_flushing))
    return std::nullopt;
  return std::exchange(state_.flush, std::nullopt);
}

}  // namespace cudatensor::gst
