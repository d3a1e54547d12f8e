#include "gst/elements/batch/batch/inlet.hpp"

#include "gst/core/identity.hpp"
#include "gst/elements/base/events.hpp"
#include "tensor/trace.hpp"

namespace cudatensor::gst {

// Told of an end, upstream stops without an error of its own.
GstFlowReturn BatchInlet::receive(Ref<GstBuffer> buffer, double max_rate) try {
  return stream_.has_ended ? GST_FLOW_EOS : take(std::move(buffer), max_rate);
} catch (const InvalidArgument& error) {
  fail(error.what());
  return GST_FLOW_EOS;
}

void BatchInlet::follow(GstEvent* event) try {
  if (GST_EVENT_TYPE(event) != GST_EVENT_CAPS || !stream_.has_ended) stream_.input.follow(event);
} catch (const InvalidArgument& error) {
  fail(error.what());
}

void BatchInlet::fail(const char* cause) {
  const SharedText& name = stream_.input.arrivals().name();
  const std::string text = concat("source ", source_->id, name ? ", " + *name : "", ": ", cause);
  gst_element_message_full_with_details(parts_.owner.element(), GST_MESSAGE_ERROR, GST_STREAM_ERROR,
                                        GST_STREAM_ERROR_FORMAT, g_strdup(printable(text).c_str()),
                                        nullptr, __FILE__, GST_FUNCTION, __LINE__,
                                        details_of_source(source_->id));
  end();
  parts_.roster.note_end(pad_);
}

void BatchInlet::end() {
  if (std::exchange(stream_.has_ended, true)) return;
  const SharedText name = stream_.input.arrivals().name();
  parts_.stalls.set_ended(source_->id, true);
  // The event follows the source's last frame, and comes before the end of the stream.
  const bool is_told = parts_.roster.tells_end_of(pad_);
  if (is_told && !parts_.hub.has_sent(*source_))
    post_event(parts_.owner.element(), {"ended", source_->id, name});
  parts_.hub.end_stream(*source_, is_told, name);
}

GstFlowReturn BatchInlet::take(Ref<GstBuffer> buffer, double max_rate) {
  GstElement* element = parts_.owner.element();
  const bool is_first = !std::exchange(stream_.has_asked_if_live, true);
  if (is_first && latency_if_live())
    gst_element_post_message(element, gst_message_new_latency(GST_OBJECT(element)));

  Arrivals& arrivals = stream_.input.arrivals();
  BatchQueue::Entry entry{arrivals.running_time(GST_BUFFER_PTS(buffer.get())),
                          GST_BUFFER_DURATION(buffer.get())};
  if (!is_gap(buffer.get())) {
    entry.has_objects = has_objects(buffer.get());
    entry.frame = stream_.input.receive(std::move(buffer)).take_frame();
    // Files wake all at once, and each turn at the hub's lock holds up the batch.
    if (std::exchange(stream_.has_arrived, true) && is_file_ && max_rate == 0 &&
        can_stay(*entry.frame)) {
      parts_.compute.engine().map_ahead(*entry.frame);
      entry.affordable = parts_.compute.engine().max_memory() / entry.frame->format->info.size;
      return parts_.hub.arrive_and_enqueue(*source_, std::move(entry));
    }
    if (const Origin* origin = find_origin(entry.frame->buffer.get());
        origin != nullptr && origin->arrival) {
      entry.can_wait = true;
      if (origin->skipped > 0) parts_.hub.note_skipped(*source_, origin->skipped);
    }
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

bool BatchInlet::can_stay(const VideoFrame& frame) const {
  return parts_.compute.engine().can_read_in_place(frame) && !frame.is_from_bounded_pool();
}

// The frame itself where that costs nothing; otherwise a copy on our device.
void BatchInlet::keep(VideoFrame& frame) {
  Engine& engine = parts_.compute.engine();
  if (can_stay(frame)) return engine.map_ahead(frame);
  const TraceRange range("cudabatch");
  Job job(engine, pad_);
  frame = job.copy(frame);
  job.finish();
}

void BatchInlet::handle(Ref<GstEvent> event) {
  if (GST_EVENT_IS_SERIALIZED(event.get())) follow(event.get());
  BatchHub& hub = parts_.hub;
  switch (GST_EVENT_TYPE(event.get())) {
    case GST_EVENT_FLUSH_START: parts_.outlet.begin_flush(*source_, std::move(event)); break;
    case GST_EVENT_FLUSH_STOP:
      stream_.thinner = {};
      stream_.has_ended = false;
      hub.end_flush(*source_);
      parts_.stalls.set_ended(source_->id, false);
      parts_.outlet.end_flush_if_due();
      break;
    case GST_EVENT_STREAM_START:
      stream_.has_asked_if_live = stream_.has_arrived = stream_.has_ended = false;
      hub.begin_stream(*source_);
      parts_.stalls.set_ended(source_->id, false);
      break;
    case GST_EVENT_EOS:
      end();
      parts_.roster.note_end(pad_);
      break;
    case GST_EVENT_SEGMENT:
      hub.begin_segment(*source_, stream_.input.arrivals().segment().time);
      break;
    case GST_EVENT_SEGMENT_DONE: hub.end_segment(*source_); break;
    case GST_EVENT_GAP: {
      GstClockTime time = 0;
      GstClockTime duration = 0;
      gst_event_parse_gap(event.get(), &time, &duration);
      if (!stream_.has_ended)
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
  is_file_ = !is_live;
  const Ref peer(gst_pad_get_peer(pad_));
  const bool is_pushed =
      peer && g_object_get_data(G_OBJECT(peer.get()), kPushedSourceKey) != nullptr;
  parts_.hub.set_live(*source_, is_live, is_pushed);
  parts_.stalls.set_live(source_->id, is_live && !is_pushed);
  return is_live ? std::optional(latency) : std::nullopt;
}

}  // namespace cudatensor::gst
