// A pipeline's elements, state and bus.
#include <gst/base/gstbasesink.h>

#include <vector>

#include "gst/core/text.hpp"
#include "gst/python/native/module.hpp"

namespace cudatensor::python {
namespace {

Ref<GstBus> bus_of(const Element& pipeline) { return Ref(gst_element_get_bus(pipeline.get())); }

Object parse(const std::string& description) {
  Element pipeline;
  g_autoptr(GError) error = nullptr;
  g_autoptr(GstParseContext) context = gst_parse_context_new();
  without_gil([&] {
    GstElement* parsed =
        gst_parse_launch_full(description.c_str(), context, GST_PARSE_FLAG_FATAL_ERRORS, &error);
    if (parsed == nullptr) return;
    const bool is_whole = GST_IS_PIPELINE(parsed);
    pipeline = gst::take_floating(is_whole ? parsed : gst_pipeline_new(nullptr));
    if (!is_whole) gst_bin_add(GST_BIN(pipeline.get()), parsed);
    // The cause of a failed start must stay on the bus, and a stop must still wake the caller.
    gst_pipeline_set_auto_flush_bus(GST_PIPELINE(pipeline.get()), FALSE);
  });
  if (pipeline) return handle(std::move(pipeline));
  g_auto(GStrv) missing = gst_parse_context_get_missing_elements(context);
  // GStreamer 1.22 also lists an element whose property is wrong.
  if (missing != nullptr && !Ref(gst_element_factory_find(missing[0]))) return text(missing[0]);
  throw InvalidArgument(concat("the pipeline's description is wrong: ",
                               error != nullptr ? error->message : "it is empty"));
}

Object element_names() {
  Object names = build("[]");
  GList* factories = gst_registry_get_feature_list(gst_registry_get(), GST_TYPE_ELEMENT_FACTORY);
  for (const GList* item = factories; item != nullptr; item = item->next)
    append(names, text(GST_OBJECT_NAME(item->data)));
  gst_plugin_feature_list_free(factories);
  return names;
}

Object children(const Element& pipeline) {
  Object list = build("[]");
  for (const Element& element : children_of(pipeline)) {
    GstElementFactory* factory = gst_element_get_factory(element.get());
    append(list, build("NsN", handle(element).release(), GST_OBJECT_NAME(factory),
                       truth(GST_IS_BASE_SINK(element.get())).release()));
  }
  return list;
}

Object find_element(const Element& pipeline, const std::string& name) {
  Element found;
  without_gil([&] { found = Ref(gst_bin_get_by_name(GST_BIN(pipeline.get()), name.c_str())); });
  require(bool(found), "the pipeline has no element named ", name);
  return handle(std::move(found));
}

Object play(const Element& pipeline) {
  bool has_failed = false;
  without_gil([&] {
    GST_STATE_LOCK(pipeline.get());
    if (!gst_element_is_locked_state(pipeline.get()))
      has_failed =
          gst_element_set_state(pipeline.get(), GST_STATE_PLAYING) == GST_STATE_CHANGE_FAILURE;
    GST_STATE_UNLOCK(pipeline.get());
  });
  return truth(!has_failed);
}

/// For good, even if another thread is about to play().
void stop(const Element& pipeline) {
  without_gil([&] {
    gst_element_set_locked_state(pipeline.get(), TRUE);
    gst_element_set_state(pipeline.get(), GST_STATE_NULL);
    // Messages hold their senders, and so the pipeline.
    gst_bus_set_flushing(bus_of(pipeline).get(), TRUE);
    gst_bus_set_flushing(bus_of(pipeline).get(), FALSE);
    wake_caller(pipeline.get());
  });
}

/// A forked child can neither stop nor free its parent's pipeline.
void abandon(const Element& pipeline) { gst_object_ref(pipeline.get()); }

Object bus_descriptor(const Element& pipeline) {
  GPollFD readable{};
  gst_bus_get_pollfd(bus_of(pipeline).get(), &readable);
  return build("i", readable.fd);
}

/// The name of the pipeline's own child that holds `sender`; empty if it has left the pipeline.
std::string child_holding(GstObject* sender, const Element& pipeline) {
  for (auto object = Ref<GstObject>::share(sender); object;) {
    Ref parent(gst_object_get_parent(object.get()));
    if (parent.get() == GST_OBJECT(pipeline.get()) || object.get() == GST_OBJECT(pipeline.get()))
      return take_string(gst_object_get_name(object.get()));
    object = std::move(parent);
  }
  return "";
}

Object describe_complaint(GstMessage* message, const Element& pipeline) {
  g_autoptr(GError) error = nullptr;
  g_autofree gchar* detail = nullptr;
  const bool is_error = GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR;
  (is_error ? gst_message_parse_error : gst_message_parse_warning)(message, &error, &detail);
  const bool lacks_plugin =
      g_error_matches(error, GST_CORE_ERROR, GST_CORE_ERROR_MISSING_PLUGIN) ||
      g_error_matches(error, GST_STREAM_ERROR, GST_STREAM_ERROR_CODEC_NOT_FOUND);
  const auto safe_text = [](const char* words) {
    return text(gst::without_passwords(words != nullptr ? words : "").c_str()).release();
  };
  return build("s{sNsisNsNsN}", is_error ? "error" : "warning", "element",
               text(child_holding(message->src, pipeline).c_str()).release(), "source",
               gst_cuda_tensor_get_failed_source(message), "text", safe_text(error->message),
               "detail", safe_text(detail), "lacks_plugin", truth(lacks_plugin).release());
}

Object next_message(const Element& pipeline) {
  const Ref<GstBus> bus = bus_of(pipeline);
  while (const Ref message{gst_bus_pop(bus.get())}) {
    switch (GST_MESSAGE_TYPE(message.get())) {
      case GST_MESSAGE_EOS: return build("s{}", "end");
      case GST_MESSAGE_LATENCY: return build("s{}", "latency");
      case GST_MESSAGE_ERROR:
      case GST_MESSAGE_WARNING: return describe_complaint(message.get(), pipeline);
      case GST_MESSAGE_ELEMENT:
        if (gst_message_has_name(message.get(), "cudatensor-pool-full")) {
          return build("s{sNsN}", "pool-full", "element",
                       text(GST_MESSAGE_SRC_NAME(message.get())).release(), "report",
                       to_python(gst_message_get_structure(message.get())).release());
        }
        if (!gst_message_has_name(message.get(), "cudatensor-event")) break;
        return build("sN", "event", to_python(gst_message_get_structure(message.get())).release());
      default: break;
    }
  }
  return none();
}

void recalculate_latency(const Element& pipeline) {
  without_gil([&] { gst_bin_recalculate_latency(GST_BIN(pipeline.get())); });
}

}  // namespace

std::vector<Element> children_of(const Element& pipeline) {
  std::vector<Element> elements;
  GST_OBJECT_LOCK(pipeline.get());
  for (const GList* item = GST_BIN_CHILDREN(pipeline.get()); item != nullptr; item = item->next)
    elements.push_back(Element::share(GST_ELEMENT(item->data)));
  GST_OBJECT_UNLOCK(pipeline.get());
  return elements;
}

PyMethodDef pipeline_methods[] = {
    method<parse>("parse"),
    method<element_names>("element_names"),
    method<children>("children"),
    method<find_element>("find_element"),
    method<play>("play"),
    method<stop>("stop"),
    method<abandon>("abandon"),
    method<bus_descriptor>("bus_descriptor"),
    method<next_message>("next_message"),
    method<recalculate_latency>("recalculate_latency"),
    {},
};

}  // namespace cudatensor::python
