#include "gst/elements/sources/urisrc/outlet.hpp"

#include <gst/base/gstbasesink.h>

#include "gst/core/warnings.hpp"
#include "tensor/error.hpp"

namespace cudatensor::gst {
namespace {

// How much later than their time any of the pipeline's sinks shows frames.
GstClockTime longest_offset_beside(GstElement* element) {
  GstClockTimeDiff longest = 0;
  for (const Ref<GstElement>& other : elements_beside(element)) {
    if (GST_IS_BASE_SINK(other.get()))
      longest = std::max(longest, gst_base_sink_get_ts_offset(GST_BASE_SINK(other.get())));
  }
  return longest;
}

}  // namespace

Outlet::Outlet(const Element& owner, GstPad* pad, Watch& watch, Backlog& backlog)
    : owner_(owner),
      pad_(pad),
      inlet_(take_floating(gst_pad_new("inlet", GST_PAD_SINK))),
      watch_(watch),
      backlog_(backlog) {
  gst_pad_set_element_private(inlet(), this);
  gst_pad_set_chain_function(inlet(), [](GstPad* own, GstObject*, GstBuffer* buffer) {
    return of(own).owner_.guard([&] { return of(own).push(Ref(buffer)); });
  });
  gst_pad_set_event_function(inlet(), [](GstPad* own, GstObject*, GstEvent* event) -> gboolean {
    return of(own).owner_.attempt([&] { return of(own).pass_downstream(Ref(event)); });
  });
  gst_pad_set_query_function(inlet(), [](GstPad* own, GstObject*, GstQuery* query) -> gboolean {
    return of(own).answer_upstream(query);
  });

  gst_pad_set_element_private(pad_, this);
  gst_pad_set_event_function(pad_, [](GstPad* own, GstObject*, GstEvent* event) -> gboolean {
    return of(own).owner_.attempt([&] { return of(own).pass_upstream(Ref(event)); });
  });
  gst_pad_set_query_function(pad_, [](GstPad* own, GstObject*, GstQuery* query) -> gboolean {
    return of(own).owner_.attempt([&] { return of(own).answer_downstream(query); });
  });
}

void Outlet::set_stream(const Address& address, GstClockTime latency) {
  const std::lock_guard lock(mutex_);
  stream_ = std::make_shared<const Stream>(
      Stream{address.name, address.is_camera(), address.is_rtsp(), latency});
}

std::shared_ptr<const Outlet::Stream> Outlet::stream() const {
  const std::lock_guard lock(mutex_);
  return stream_;
}

void Outlet::update_latency() {
  Stream next = *stream();
  const GstClockTime known = next.latency;
  const Ref query(gst_query_new_latency());
  if (!next.is_rtsp || !gst_pad_peer_query(inlet(), query.get())) return;
  gst_query_parse_latency(query.get(), nullptr, &next.latency, nullptr);
  if (next.latency <= known) return;
  {
    const std::lock_guard lock(mutex_);
    stream_ = std::make_shared<const Stream>(std::move(next));
  }
  gst_element_post_message(owner_.element(), gst_message_new_latency(GST_OBJECT(owner_.element())));
}

GstFlowReturn Outlet::push(Ref<GstBuffer> frame) {
  if (intake_ != nullptr) {
    intake_->take(std::move(frame));
    return GST_FLOW_OK;
  }
  if (!watch_.begin_frame()) return GST_FLOW_FLUSHING;
  const GstFlowReturn flow = gst_pad_push(pad_, frame.release());
  watch_.end_frame();
  return flow;
}

bool Outlet::pass_downstream(Ref<GstEvent> event) {
  if (intake_ != nullptr) {
    intake_->follow(event.get());
    return true;
  }
  if (GST_EVENT_TYPE(event.get()) == GST_EVENT_SEGMENT_DONE) return end_segment(std::move(event));
  return gst_pad_push_event(pad_, event.release());
}

// A camera's elements give what they have, and the player makes that fit downstream.
bool Outlet::answer_upstream(GstQuery* query) {
  if (!stream()->is_camera) return gst_pad_peer_query(pad_, query);
  if (GST_QUERY_TYPE(query) == GST_QUERY_CAPS) return answer_caps(query, Ref(gst_caps_new_any()));
  if (GST_QUERY_TYPE(query) != GST_QUERY_ACCEPT_CAPS) return false;
  gst_query_set_accept_caps_result(query, TRUE);
  return true;
}

// The message comes second, or the application's next seek could overtake the event.
bool Outlet::end_segment(Ref<GstEvent> done) {
  GstFormat format{};
  gint64 position = 0;
  gst_event_parse_segment_done(done.get(), &format, &position);
  GstMessage* message =
      gst_message_new_segment_done(GST_OBJECT(owner_.element()), format, position);
  gst_message_set_seqnum(message, gst_event_get_seqnum(done.get()));
  const bool is_passed = gst_pad_push_event(pad_, done.release());
  gst_element_post_message(owner_.element(), message);
  return is_passed;
}

bool Outlet::pass_upstream(Ref<GstEvent> event) {
  const auto stream = this->stream();
  const GstEventType type = GST_EVENT_TYPE(event.get());
  if (type == GST_EVENT_SEEK && stream->is_camera) return false;
  if ((type == GST_EVENT_QOS || type == GST_EVENT_RECONFIGURE) && stream->is_camera) return true;
  if (GstClockTime latency = 0; type == GST_EVENT_LATENCY) {
    gst_event_parse_latency(event.get(), &latency);
    backlog_.set_slack(Watch::duration_of(latency - std::min(latency, stream->latency) +
                                          longest_offset_beside(GST_PAD_PARENT(pad_))));
  }
  // Between connections nobody hears it, which must not fail the pipeline's latency.
  return gst_pad_push_event(inlet(), event.release()) || type == GST_EVENT_LATENCY;
}

bool Outlet::answer_downstream(GstQuery* query) {
  const auto stream = this->stream();
  switch (GST_QUERY_TYPE(query)) {
    case GST_QUERY_URI:
      gst_query_set_uri(query, stream->name.c_str());
      return !stream->name.empty();
    case GST_QUERY_LATENCY:
      gst_query_set_latency(query, stream->is_camera, stream->latency, GST_CLOCK_TIME_NONE);
      return true;
    case GST_QUERY_SEEKING:
      if (stream->is_camera) {
        gst_query_set_seeking(query, GST_FORMAT_TIME, FALSE, 0, -1);
        return true;
      }
      break;
    // The next connection may bring any video.
    case GST_QUERY_CAPS:
    case GST_QUERY_ACCEPT_CAPS:
      return gst_pad_query_default(pad_, GST_OBJECT(owner_.element()), query);
    default: break;
  }
  return gst_pad_peer_query(inlet(), query);
}

}  // namespace cudatensor::gst
