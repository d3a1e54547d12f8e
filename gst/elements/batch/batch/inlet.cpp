#include "gst/elements/batch/batch/inlet.hpp"

#include "gst/elements/base/events.hpp"
#include "tensor/trace.hpp"

namespace cudatensor::gst {

GstFlowReturn BatchInlet::receive(Ref<GstBuffer> buffer, const std::string& name, double max_rate) {
  GstElement* element = parts_.owner.element();
  const bool is_first = !std::exchange(stream_.has_asked_if_live, true);
  if (is_first && latency_if_live())
    gst_element_post_message(element, gst_message_new_latency(GST_OBJECT(element)));

  Arrivals& arrivals = stream_.input.arrivals();
  BatchQueue::Entry entry{arrivals.running_time(GST_BUFFER_PTS(buffer.get())),
                          GST_BUFFER_DURATION(buffer.get())};
  if (!is_gap(buffer.get())) {
    arrivals.set_source(source_->id, name);
    entry.has_objects = has_objects(buffer.get());
    entry.frame = stream_.input.receive(std::move(buffer)).take_frame();
    entry.arrival = note_arrival(entry.frame->slot, is_first);
    if (is_thinned_out(entry, max_rate)) return GST_FLOW_OK;
    keep(*entry.frame);
  }
  return parts_.hub.enqueue(*source_, std::move(entry));
}

GstClockTime BatchInlet::note_arrival(const Slot& slot, bool is_first) {
  const BatchHub::Arrival arrival = parts_.hub.note_arrival(*source_);
  // Without this much, a small max-memory would keep a batch from ever filling.
  if (arrival.most_frames) parts_.compute.engine().outputs().guarantee_leases(*arrival.most_frames);
  // A file does not stall, but it may take the place of a camera that has.
  if ((is_first || !arrival.is_of_file) && parts_.stalls.note_frame(source_->id, slot.name))
    post_event(parts_.owner.element(), {"resumed", source_->id, slot.name});
  return arrival.time;
}

bool BatchInlet::is_thinned_out(BatchQueue::Entry& entry, double max_rate) {
  const GstClockTime time = GST_CLOCK_TIME_IS_VALID(entry.time) ? entry.time : entry.arrival;
  const bool passes = stream_.thinner.passes(time, max_rate);
  entry.frame->slot.discont |= std::exchange(stream_.has_thinned, !passes);
  if (!passes) parts_.hub.note_drop(*source_);
  return !passes;
}

// The frame itself where that costs nothing; otherwise a copy on our device.
void BatchInlet::keep(VideoFrame& frame) {
  Engine& engine = parts_.compute.engine();
  if (engine.can_read_in_place(frame) && !frame.is_from_bounded_pool())
    return engine.map_ahead(frame);
  const TraceRange range("cudabatch");
  Job job(engine, pad_);
  frame = job.copy(frame);
  job.finish();
}

void BatchInlet::handle(Ref<GstEvent> event) {
  if (GST_EVENT_IS_SERIALIZED(event.get())) stream_.input.follow(event.get());
  BatchHub& hub = parts_.hub;
  switch (GST_EVENT_TYPE(event.get())) {
    case GST_EVENT_FLUSH_START: parts_.outlet.begin_flush(*source_, std::move(event)); break;
    case GST_EVENT_FLUSH_STOP:
      stream_.thinner = {};
      hub.end_flush(*source_);
      parts_.stalls.set_ended(source_->id, false);
      parts_.outlet.end_flush_if_due();
      break;
    case GST_EVENT_STREAM_START:
      stream_.has_asked_if_live = false;
      hub.begin_stream(*source_);
      parts_.stalls.set_ended(source_->id, false);
      break;
    case GST_EVENT_EOS:
      parts_.stalls.set_ended(source_->id, true);
      hub.end_stream(*source_);
      break;
    case GST_EVENT_SEGMENT: hub.note_segment(stream_.input.arrivals().segment().time); break;
    case GST_EVENT_GAP: {
      GstClockTime time = 0;
      GstClockTime duration = 0;
      gst_event_parse_gap(event.get(), &time, &duration);
      hub.enqueue(*source_, {stream_.input.arrivals().running_time(time), duration});
      break;
    }
    default: break;
  }
}

std::optional<GstClockTime> BatchInlet::latency_if_live() {
  const Ref query(gst_query_new_latency());
  if (!gst_pad_peer_query(pad_, query.get())) return std::nullopt;
  gboolean is_live = FALSE;
  GstClockTime latency = 0;
  gst_query_parse_latency(query.get(), &is_live, &latency, nullptr);
  parts_.hub.set_live(*source_, is_live);
  parts_.stalls.set_live(source_->id, is_live);
  return is_live ? std::optional(latency) : std::nullopt;
}

}  // namespace cudatensor::gst
