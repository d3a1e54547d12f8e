#include "gst/elements/batch/batch/outlet.hpp"

#include <algorithm>
#include <thread>

#include "gst/core/caps.hpp"
#include "gst/core/meta.hpp"
#include "gst/core/objects.hpp"
#include "gst/elements/base/events.hpp"

namespace cudatensor::gst {

bool BatchOutlet::set_running(bool running) {
  if (running) seqnum_ = gst_util_seqnum_next();
  hub_.set_running(running);
  return running ? start_task() : gst_pad_stop_task(pad_);
}

bool BatchOutlet::start_task() {
  const auto step = [](gpointer self) {
    BatchOutlet& outlet = *static_cast<BatchOutlet*>(self);
    const GstFlowReturn flow = outlet.owner_.guard([&] { return outlet.push_next(); });
    if (flow != GST_FLOW_OK) outlet.pause_task(flow);
  };
  return gst_pad_start_task(pad_, step, this, nullptr);
}

GstFlowReturn BatchOutlet::push_next() {
  std::optional<BatchHub::Step> step = hub_.next();
  if (!step) return GST_FLOW_FLUSHING;
  if (step->segment) begin_segment(*step->segment);
  if (auto* batch = std::get_if<BatchQueue::Batch>(&step->next))
    return push_batch(std::move(*batch), step->segment.has_value());
  if (std::holds_alternative<BatchQueue::End>(step->next)) return GST_FLOW_EOS;
  if (const auto* farewell = std::get_if<BatchQueue::Farewell>(&step->next)) {
    gst_pad_push_event(pad_, make_source_left(farewell->source).release());
    if (farewell->has_ended)
      post_event(owner_.element(), {"ended", farewell->source, farewell->name});
  } else {
    push_event(gst_event_new_segment_done(GST_FORMAT_TIME, -1));
  }
  return GST_FLOW_OK;
}

GstFlowReturn BatchOutlet::push_batch(BatchQueue::Batch batch, bool is_first) {
  using namespace std::chrono_literals;
  using Clock = std::chrono::steady_clock;
  GST_CAT_LOG_OBJECT(owner_.category(), owner_.element(), "pushing %zu frames",
                     batch.frames.size());
  health_.note_leaving(batch.frames);
  Ref<GstBuffer> buffer = make_batch_buffer(std::move(batch.frames), batch_size_);
  if (batch.has_objects) gather_objects(buffer.get());
  GST_BUFFER_PTS(buffer.get()) = batch.time;
  GST_BUFFER_DURATION(buffer.get()) = batch.duration;
  if (is_first) GST_BUFFER_FLAG_SET(buffer.get(), GST_BUFFER_FLAG_DISCONT);
  const auto started = Clock::now();
  const GstFlowReturn flow = gst_pad_push(pad_, buffer.release());
  // A sink holds its lock while it works, and a change of state needs that lock. Pushing to a slow
  // one without a pause would keep the pipeline from stopping for many seconds.
  const auto took = Clock::now() - started;
  if (took > 5ms) std::this_thread::sleep_for(std::min<Clock::duration>(took / 100, 1ms));
  return flow;
}

// Batches are stamped in running time.
void BatchOutlet::begin_segment(const BatchHub::Segment& next) {
  if (!Ref(gst_pad_get_sticky_event(pad_, GST_EVENT_STREAM_START, 0))) {
    GstEvent* start = gst_event_new_stream_start(concat("cudabatch-", g_random_int()).c_str());
    gst_event_set_group_id(start, gst_util_group_id_next());
    gst_pad_push_event(pad_, start);
  }
  batch_size_ = next.batch_size;
  gst_pad_push_event(pad_, gst_event_new_caps(batch_caps(batch_size_).get()));
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  segment.time = next.stream_time;
  push_event(gst_event_new_segment(&segment));
}

void BatchOutlet::pause_task(GstFlowReturn flow) {
  GST_CAT_DEBUG_OBJECT(owner_.category(), owner_.element(), "pausing: %s", gst_flow_get_name(flow));
  gst_pad_pause_task(pad_);
  if (flow == GST_FLOW_FLUSHING) return;
  hub_.refuse(flow);
  if (flow == GST_FLOW_EOS) {
    owner_.guard([&] { compute_.engine().drain(); });
  } else if (flow != GST_FLOW_ERROR) {
    // The sources may all have ended, and then no one else would say so.
    GST_ELEMENT_FLOW_ERROR(owner_.element(), flow);
  }
  push_event(gst_event_new_eos());
}

void BatchOutlet::push_event(GstEvent* event) {
  gst_event_set_seqnum(event, seqnum_);
  gst_pad_push_event(pad_, event);
}

void BatchOutlet::begin_flush(BatchHub::Source& source, Ref<GstEvent> event) {
  const std::lock_guard one_at_a_time(flush_mutex_);
  if (!hub_.begin_flush(source, gst_event_get_seqnum(event.get()))) return;
  gst_pad_push_event(pad_, event.release());
  gst_pad_pause_task(pad_);
  hub_.restart();
}

void BatchOutlet::end_flush_if_due() {
  const std::lock_guard one_at_a_time(flush_mutex_);
  const std::optional<guint32> flush = hub_.take_ended_flush();
  if (!flush) return;
  seqnum_ = *flush;
  push_event(gst_event_new_flush_stop(TRUE));
  start_task();
}

}  // namespace cudatensor::gst
