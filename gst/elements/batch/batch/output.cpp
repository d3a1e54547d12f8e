#include <algorithm>

#include "gst/core/caps.hpp"
#include "gst/core/meta.hpp"
#include "gst/elements/base/events.hpp"
#include "gst/elements/batch/batch/batch.hpp"

namespace cudatensor::gst {

using namespace std::chrono_literals;

namespace {

void wake(const std::vector<Ref<GstPad>>& pads) {
  for (const Ref<GstPad>& pad : pads) BatchPad::of(pad.get()).room.notify_one();
}

}  // namespace

bool Batch::set_running(bool running) {
  change([&] { state_.flow = running ? GST_FLOW_OK : GST_FLOW_FLUSHING; });
  return running ? start_task() : gst_pad_stop_task(source_pad_);
}

bool Batch::start_task() {
  const auto step = [](gpointer self) {
    Batch& batch = *static_cast<Batch*>(self);
    const GstFlowReturn flow = batch.guard([&] { return batch.push_next(); });
    if (flow != GST_FLOW_OK) batch.pause_task(flow);
  };
  return gst_pad_start_task(source_pad_, step, this, nullptr);
}

GstFlowReturn Batch::push_next() {
  Lock lock(mutex_);
  queue_.downstream_is_busy = queue_.is_held_up = false;
  BatchQueue::Next next;
  for (;;) {
    if (state_.flush || state_.flow != GST_FLOW_OK) return GST_FLOW_FLUSHING;
    next = queue_.pop(state_.running.now());
    const auto* wait = std::get_if<BatchQueue::Wait>(&next);
    if (wait == nullptr) break;
    wait_for_sources(lock, wait->until);
  }
  queue_.downstream_is_busy = true;
  state_.busy_since = SteadyClock::now();
  const bool needs_segment = std::exchange(state_.needs_segment, false);
  const int size = state_.batch_size > 0 ? state_.batch_size : static_cast<int>(sources_.size());
  const GstClockTime stream_time = state_.stream_time;
  const std::vector<Ref<GstPad>> needed = sources_to_wake();
  lock.unlock();
  wake(needed);

  if (needs_segment) begin_segment(size, stream_time);
  if (auto* batch = std::get_if<BatchQueue::Batch>(&next))
    return push_batch(std::move(*batch), needs_segment);
  const auto* farewell = std::get_if<BatchQueue::Farewell>(&next);
  if (farewell == nullptr) return GST_FLOW_EOS;
  gst_pad_push_event(source_pad_, make_source_left(farewell->source).release());
  return GST_FLOW_OK;
}

void Batch::wait_for_sources(Lock& lock, GstClockTime until) {
  wake(sources_to_wake());
  if (queue_.is_live || queue_.is_held_up) return task_wait_.wait(lock, state_.running, until);
  // Many files take long to bring a frame each, and are not held up as long as any of them does.
  const uint64_t pushes = queue_.pushes();
  queue_.is_held_up = !task_wait_.wait_for(lock, 200us) && queue_.pushes() == pushes;
}

// Files fill and drain in step. Woken all at once, they would keep the lock from the task, so of
// those that can wait only one is woken at a time.
std::vector<Ref<GstPad>> Batch::sources_to_wake() {
  using Need = BatchQueue::Need;
  std::vector<Ref<GstPad>> pads;
  bool has_early_one = false;
  for (const auto& [id, source] : sources_) {
    if (!source->waits_for_room) continue;
    const Need need = queue_.need_of(id);
    if (need == Need::none || (need == Need::soon && std::exchange(has_early_one, true))) continue;
    pads.push_back(Ref<GstPad>::share(source->pad));
  }
  return pads;
}

GstFlowReturn Batch::push_batch(BatchQueue::Batch batch, bool is_first) {
  GST_CAT_LOG_OBJECT(category(), element(), "pushing %zu frames", batch.frames.size());
  Ref<GstBuffer> buffer = make_batch_buffer(std::move(batch.frames));
  GST_BUFFER_PTS(buffer.get()) = batch.time;
  GST_BUFFER_DURATION(buffer.get()) = batch.duration;
  if (is_first) GST_BUFFER_FLAG_SET(buffer.get(), GST_BUFFER_FLAG_DISCONT);
  const auto started = SteadyClock::now();
  const GstFlowReturn flow = gst_pad_push(source_pad_, buffer.release());
  // A sink holds its lock while it works, and a change of state needs that lock. Pushing to a slow
  // one without a pause would keep the pipeline from stopping for many seconds.
  const auto took = SteadyClock::now() - started;
  if (took > 5ms) std::this_thread::sleep_for(std::min<SteadyClock::duration>(took / 100, 1ms));
  return flow;
}

// Batches are stamped in running time.
void Batch::begin_segment(int batch_size, GstClockTime stream_time) {
  if (!Ref(gst_pad_get_sticky_event(source_pad_, GST_EVENT_STREAM_START, 0))) {
    GstEvent* start = gst_event_new_stream_start(concat("cudabatch-", g_random_int()).c_str());
    gst_event_set_group_id(start, gst_util_group_id_next());
    gst_pad_push_event(source_pad_, start);
  }
  gst_pad_push_event(source_pad_, gst_event_new_caps(batch_caps(batch_size).get()));
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  segment.time = stream_time;
  push_event(gst_event_new_segment(&segment));
}

void Batch::pause_task(GstFlowReturn flow) {
  GST_CAT_DEBUG_OBJECT(category(), element(), "pausing: %s", gst_flow_get_name(flow));
  gst_pad_pause_task(source_pad_);
  if (flow == GST_FLOW_FLUSHING) return;
  change([&] {
    if (state_.flow == GST_FLOW_OK) state_.flow = flow;
  });
  if (flow == GST_FLOW_EOS) {
    guard([&] { engine().drain(); });
  } else if (flow != GST_FLOW_ERROR) {
    // The sources may all have ended, and then no one else would say so.
    GST_ELEMENT_FLOW_ERROR(element(), flow);
  }
  push_event(gst_event_new_eos());
}

void Batch::push_event(GstEvent* event) {
  gst_event_set_seqnum(event, state_.seqnum);
  gst_pad_push_event(source_pad_, event);
}

// On a thread of its own, because the task may be held up downstream.
void Batch::watch_for_stalls() {
  Lock lock(mutex_);
  while (state_.is_started) {
    const GstClockTime patience = std::min<GstClockTime>(settings()->stall_timeout, G_MAXINT64);
    const GstClockTime now = state_.running.now();
    BatchPad* quietest = nullptr;
    for (const auto& [id, source] : sources_) {
      const BatchPad::State& its = source->state;
      // Among live sources, one that has not said what it is counts as live too.
      if (!its.is_live.value_or(queue_.is_live) || its.stalled || its.ended) continue;
      if (quietest == nullptr || its.last_arrival < quietest->state.last_arrival) quietest = source;
    }
    const bool can_stall = quietest != nullptr && patience > 0 && GST_CLOCK_TIME_IS_VALID(now);
    const GstClockTime due =
        can_stall ? quietest->state.last_arrival + patience : GST_CLOCK_TIME_NONE;
    if (!can_stall || now < due) {
      watch_wait_.wait(lock, state_.running, due);
      continue;
    }
    quietest->state.stalled = true;
    const std::string given_name = quietest->settings()->source_name;
    const SourceEvent event{"stalled", quietest->id,
                            given_name.empty() ? quietest->state.name
                                               : std::make_shared<const std::string>(given_name)};
    lock.unlock();
    post_event(element(), event);
    lock.lock();
  }
}

// Downstream sees one flush for a seek, from the first source's start to the last one's end. A
// flush of some sources alone only drops what they have queued.
bool Batch::handle_upstream(GstPad* pad, Ref<GstEvent> event) {
  if (GST_EVENT_TYPE(event.get()) != GST_EVENT_SEEK)
    return gst_pad_event_default(pad, GST_OBJECT(element()), event.release());
  GstSeekFlags flags{};
  gst_event_parse_seek(event.get(), nullptr, nullptr, &flags, nullptr, nullptr, nullptr, nullptr);
  const guint32 seqnum = gst_event_get_seqnum(event.get());
  const std::vector<Ref<GstPad>> pads = sink_pads();
  {
    const Lock lock(mutex_);
    // Each sink downstream sends its own copy of a seek.
    if (std::exchange(state_.seek_seqnum, seqnum) == seqnum) return true;
    for (const auto& sink : pads)
      BatchPad::of(sink.get()).state.awaits_flush = (flags & GST_SEEK_FLAG_FLUSH) != 0;
  }
  bool any_sought = false;
  for (const Ref<GstPad>& sink : pads) {
    any_sought |= gst_pad_push_event(sink.get(), Ref(event).release()) != FALSE;
    change([&] { BatchPad::of(sink.get()).state.awaits_flush = false; });
  }
  end_flush_if_due();
  return any_sought;
}

void Batch::begin_flush(BatchPad& source, Ref<GstEvent> event) {
  const std::lock_guard one_at_a_time(flush_mutex_);
  bool reaches_downstream = false;
  change([&] {
    source.flushing = true;
    // A camera that is being stopped or replaced flushes too, which is no business of downstream's.
    const auto flushes = [](const auto& item) { return item.second->flushing; };
    const bool all_files_flush =
        !queue_.is_live && std::all_of(sources_.begin(), sources_.end(), flushes);
    reaches_downstream =
        state_.is_started && !state_.flush && state_.flow != GST_FLOW_FLUSHING &&
        (source.state.awaits_flush || all_files_flush || state_.flow != GST_FLOW_OK);
    if (!reaches_downstream) return;
    state_.flush = gst_event_get_seqnum(event.get());
    state_.needs_segment = true;
  });
  if (!reaches_downstream) return;
  gst_pad_push_event(source_pad_, event.release());
  gst_pad_pause_task(source_pad_);
  change([&] {
    if (state_.flow != GST_FLOW_FLUSHING) state_.flow = GST_FLOW_OK;
    queue_.restart();
  });
}

void Batch::end_flush_if_due() {
  const std::lock_guard one_at_a_time(flush_mutex_);
  Lock lock(mutex_);
  const auto is_flushing = [](const auto& item) {
    return item.second->flushing || item.second->state.awaits_flush;
  };
  if (!state_.flush || state_.flow == GST_FLOW_FLUSHING ||
      std::any_of(sources_.begin(), sources_.end(), is_flushing))
    return;
  state_.seqnum = *std::exchange(state_.flush, std::nullopt);
  lock.unlock();
  push_event(gst_event_new_flush_stop(TRUE));
  start_task();
}

}  // namespace cudatensor::gst
