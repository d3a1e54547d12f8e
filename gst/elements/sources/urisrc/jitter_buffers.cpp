#include "gst/elements/sources/urisrc/jitter_buffers.hpp"

#include "gst/core/warnings.hpp"

namespace cudatensor::gst {
namespace {

// Null for any other element.
Ref<GstPad> jitter_buffer_sink(GstElement* element) {
  if (!g_str_equal(G_OBJECT_TYPE_NAME(element), "GstRtpJitterBuffer")) return {};
  return Ref(gst_element_get_static_pad(element, "sink"));
}

void drain_at_end(GstPad* sink) {
  const auto ask = [](GstPad* pad, GstPadProbeInfo* info, gpointer drain) {
    if (GST_EVENT_TYPE(info->data) == GST_EVENT_EOS) gst_pad_query(pad, GST_QUERY(drain));
    return GST_PAD_PROBE_OK;
  };
  // The pad keeps the query, as a flush ends the call while another thread may still pass it on.
  gst_pad_add_probe(sink, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, ask, gst_query_new_drain(),
                    [](gpointer drain) { gst_query_unref(GST_QUERY(drain)); });
}

}  // namespace

void drain_jitter_buffers_at_end(GstElement* bin) {
  const auto added = +[](GstBin*, GstBin*, GstElement* element, gpointer) {
    if (const Ref<GstPad> sink = jitter_buffer_sink(element)) drain_at_end(sink.get());
  };
  g_signal_connect(bin, "deep-element-added", G_CALLBACK(added), nullptr);
}

void flush_jitter_buffers(GstElement* bin) {
  for (const Ref<GstElement>& element : elements_beside(bin)) {
    if (const Ref<GstPad> sink = jitter_buffer_sink(element.get()))
      gst_pad_send_event(sink.get(), gst_event_new_flush_start());
  }
}

}  // namespace cudatensor::gst
