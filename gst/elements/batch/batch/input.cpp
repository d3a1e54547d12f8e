#include "gst/elements/base/events.hpp"
#include "gst/elements/batch/batch/batch.hpp"
#include "tensor/trace.hpp"

namespace cudatensor::gst {

GstFlowReturn Batch::chain(GstPad* pad, Ref<GstBuffer> buffer) {
  BatchPad& source = BatchPad::of(pad);
  const auto given = settings();
  given->check();
  if (!std::exchange(source.has_asked_if_live, true) && latency_if_live(source)) {
    gst_element_post_message(element(), gst_message_new_latency(GST_OBJECT(element())));
  }

  BatchQueue::Entry entry{source.input.running_time(GST_BUFFER_PTS(buffer.get())),
                          GST_BUFFER_DURATION(buffer.get())};
  if (!is_gap(buffer.get())) {
    source.input.set_name(source.settings()->source_name);
    entry.frame = source.input.receive(std::move(buffer)).frames().front();
    entry.arrival = note_arrival(source, entry.frame->slot);
    if (is_thinned_out(source, entry, given->max_rate)) return GST_FLOW_OK;
  }
  return enqueue(source, std::move(entry));
}

GstClockTime Batch::note_arrival(BatchPad& source, const Slot& slot) {
  Lock lock(mutex_);
  if (state_.batch_size == 0) state_.batch_size = static_cast<int>(sources_.size());
  queue_.rules.batch_size = state_.batch_size;
  // Without this much, a small max-memory would keep a batch from ever filling.
  const size_t frames =
      3 * queue_.rules.batch_size + sources_.size() * (queue_.rules.max_queue + 1);
  if (std::exchange(state_.guaranteed_frames, frames) != frames)
    engine().outputs().guarantee_leases(frames);

  const GstClockTime now = state_.running.now();
  ++source.state.received;
  source.state.name = slot.name;
  source.state.last_arrival = now;
  if (std::exchange(source.state.stalled, false)) {
    watch_wait_.wake();
    lock.unlock();
    post_event(element(), {"resumed", source.id, slot.name});
  }
  return GST_CLOCK_TIME_IS_VALID(now) ? now : 0;
}

bool Batch::is_thinned_out(BatchPad& source, BatchQueue::Entry& entry, double element_rate) {
  const double own_rate = source.settings()->max_rate;
  require(own_rate >= 0, "max-rate is ", own_rate, " on sink_", source.id,
          "; it must be 0 or more");
  const GstClockTime time = GST_CLOCK_TIME_IS_VALID(entry.time) ? entry.time : entry.arrival;
  const bool passes = source.thinner.passes(time, own_rate > 0 ? own_rate : element_rate);
  entry.frame->slot.discont |= std::exchange(source.has_thinned, !passes);
  if (passes) return false;
  const Lock lock(mutex_);
  ++source.state.dropped;
  return true;
}

GstFlowReturn Batch::enqueue(BatchPad& source, BatchQueue::Entry entry) {
  if (entry.frame) entry.frame = keep(source.pad, std::move(*entry.frame));
  Lock lock(mutex_);
  const bool is_live = source.state.is_live == true;
  if (is_live) {
    wait_out_burst(lock, source);
  } else if (queue_.is_live) {
    wait_until_needed(lock, source);
  }
  if (const GstFlowReturn flow = flow_for(source); flow != GST_FLOW_OK) return flow;
  if (entry.frame && is_live) source.state.dropped += queue_.make_room(source.id);
  // Among files, a frame is offered before its thread waits, and so can leave without a wake-up.
  const bool must_wait = !queue_.is_live && !queue_.has_room(source.id, false);
  if (queue_.push(source.id, std::move(entry))) task_wait_.wake();
  if (must_wait) wait_until_needed(lock, source);
  return flow_for(source);
}

GstFlowReturn Batch::flow_for(const BatchPad& source) const {
  return source.flushing ? GST_FLOW_FLUSHING : state_.flow;
}

bool Batch::may_go_on(const BatchPad& source) const {
  if (flow_for(source) != GST_FLOW_OK) return true;
  if (source.state.is_live == true) return queue_.has_room(source.id, true);
  return queue_.need_of(source.id) != BatchQueue::Need::none;
}

// Frames come in bursts, which a consumer that keeps up should not lose to a moment's work.
void Batch::wait_out_burst(Lock& lock, BatchPad& source) {
  constexpr std::chrono::milliseconds kGrace(5);
  const auto since = queue_.downstream_is_busy ? state_.busy_since : SteadyClock::now();
  source.waits_for_room = true;
  source.room.wait_until(lock, since + kGrace, [&] { return may_go_on(source); });
  source.waits_for_room = false;
}

void Batch::wait_until_needed(Lock& lock, BatchPad& source) {
  source.waits_for_room = true;
  source.room.wait(lock, [&] { return may_go_on(source); });
  source.waits_for_room = false;
}

// The frame itself where that costs nothing; otherwise a copy on our device.
VideoFrame Batch::keep(GstPad* pad, VideoFrame frame) {
  if (engine().can_read_in_place(frame) && !frame.is_from_bounded_pool()) {
    engine().map_ahead(frame);
    return frame;
  }
  const TraceRange range("cudabatch");
  Job job(engine(), pad);
  VideoFrame copy = job.copy(frame);
  job.finish();
  return copy;
}

bool Batch::handle(GstPad* pad, Ref<GstEvent> event) {
  BatchPad& source = BatchPad::of(pad);
  if (GST_EVENT_IS_SERIALIZED(event.get())) source.input.follow(event.get());
  switch (GST_EVENT_TYPE(event.get())) {
    case GST_EVENT_FLUSH_START: begin_flush(source, std::move(event)); break;
    case GST_EVENT_FLUSH_STOP:
      source.thinner = {};
      change([&] {
        queue_.flush_source(source.id);
        source.flushing = source.state.awaits_flush = source.state.ended = false;
      });
      end_flush_if_due();
      break;
    case GST_EVENT_STREAM_START:
      source.has_asked_if_live = false;
      change([&] {
        queue_.add_source(source.id);
        source.state.ended = false;
      });
      break;
    case GST_EVENT_EOS:
      change([&] {
        queue_.end_source(source.id);
        source.state.ended = true;
      });
      break;
    case GST_EVENT_SEGMENT:
      change([&] {
        if (state_.needs_segment) state_.stream_time = source.input.segment().time;
      });
      break;
    case GST_EVENT_GAP: {
      GstClockTime time = 0;
      GstClockTime duration = 0;
      gst_event_parse_gap(event.get(), &time, &duration);
      enqueue(source, {source.input.running_time(time), duration});
      break;
    }
    default: break;
  }
  return true;
}

}  // namespace cudatensor::gst
