#include "gst/elements/base/filter.hpp"

#include "gst/core/caps.hpp"
#include "tensor/trace.hpp"

namespace cudatensor::gst {

void Filter::init_class(GstElementClass* klass) {
  add_pad_template(klass, "sink", GST_PAD_SINK, any_stream_caps());
  add_pad_template(klass, "src", GST_PAD_SRC, any_stream_caps());
}

Filter::Filter(const Self& self)
    : Element(self), sink_pad_(make_pad("sink")), source_pad_(make_pad("src")), input_(sink_pad_) {
  on_buffer<Filter, &Filter::chain>(sink_pad_);
  on_event<Filter, &Filter::handle>(sink_pad_);
  for (GstPad* pad : {sink_pad_, source_pad_}) {
    on_query<Filter, &Filter::answer>(pad);
    gst_element_add_pad(element(), pad);
  }
}

void Filter::start() {
  input_ = InputStream(sink_pad_);
  configuration_ = &Configuration::of(element());
}

GstFlowReturn Filter::chain(GstPad* /*pad*/, Ref<GstBuffer> buffer) {
  if (is_gap(buffer.get())) return skip(buffer.get());
  const TraceRange range(gst_debug_category_get_name(category()));
  GST_CAT_LOG_OBJECT(category(), element(), "processing %" GST_PTR_FORMAT, buffer.get());
  Input input = input_.receive(std::move(buffer));
  const uint64_t trial = configuration_->trial();
  try {
    const GstFlowReturn flow = process(input);
    if (trial != 0) configuration_->pass(trial);
    return flow;
  } catch (const CudaError&) {
    throw;
  } catch (const Error& error) {
    if (input.buffer() == nullptr || !configuration_->fail_trial(error.what())) throw;
  }
  return process(input);
}

GstFlowReturn Filter::skip(GstBuffer* buffer) {
  if (GST_BUFFER_PTS_IS_VALID(buffer)) {
    forward(Ref(gst_event_new_gap(GST_BUFFER_PTS(buffer), GST_BUFFER_DURATION(buffer))));
  }
  return GST_FLOW_OK;
}

bool Filter::handle(GstPad* /*pad*/, Ref<GstEvent> event) {
  if (!GST_EVENT_IS_SERIALIZED(event.get()))
    return gst_pad_push_event(source_pad_, event.release());
  input_.follow(event.get());
  return forward(std::move(event));
}

bool Filter::forward(Ref<GstEvent> event) {
  return gst_pad_push_event(source_pad_, event.release());
}

bool Filter::answer(GstPad* pad, GstQuery* query) {
  if (GST_QUERY_TYPE(query) == GST_QUERY_CAPS) return answer_caps(query, caps_of(pad));
  if (GST_QUERY_TYPE(query) == GST_QUERY_ALLOCATION && pad == sink_pad_)
    return propose_allocation(query);
  return gst_pad_query_default(pad, GST_OBJECT(element()), query);
}

Ref<GstCaps> Filter::caps_of(GstPad* pad) {
  const Ref own(gst_pad_get_pad_template_caps(pad));
  const Ref beyond(gst_pad_peer_query_caps(pad == sink_pad_ ? source_pad_ : sink_pad_, nullptr));
  return intersect(beyond.get(), own.get());
}

bool Filter::propose_allocation(GstQuery* query) {
  gst_pad_peer_query(source_pad_, query);
  return true;
}

// The stream has ended only when the GPU has, and a failure there must not go unreported.
void ComputeFilter::drain_at_end(GstEvent* event) {
  if (GST_EVENT_TYPE(event) == GST_EVENT_EOS) engine().drain();
}

bool ComputeFilter::forward(Ref<GstEvent> event) {
  drain_at_end(event.get());
  return Filter::forward(std::move(event));
}

bool ComputeFilter::propose_allocation(GstQuery* query) {
  Filter::propose_allocation(query);
  compute().propose_pool(query, kHeldInputs);
  return true;
}

bool ComputeFilter::answer(GstPad* pad, GstQuery* query) {
  return compute().answer_context(query) || Filter::answer(pad, query);
}

}  // namespace cudatensor::gst
