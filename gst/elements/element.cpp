#include "gst/elements/element.hpp"

#include "gst/cudatensor/caps.hpp"
#include "gst/cudatensor/engine.hpp"

namespace cudatensor::gst {

GstStateChangeReturn Element::change_state(GstStateChange change, GstElementClass* parent) {
  const auto run = [&](GstStateChange when, void (Element::*step)()) {
    return change != when || guard([&] { (this->*step)(); }) == GST_FLOW_OK;
  };
  if (!run(GST_STATE_CHANGE_NULL_TO_READY, &Element::open) ||
      !run(GST_STATE_CHANGE_READY_TO_PAUSED, &Element::start) ||
      !run(GST_STATE_CHANGE_PAUSED_TO_PLAYING, &Element::play)) {
    return GST_STATE_CHANGE_FAILURE;
  }
  const GstStateChangeReturn result = parent->change_state(element(), change);
  // The way down always succeeds, so that a pipeline can be disposed of after any error.
  run(GST_STATE_CHANGE_PLAYING_TO_PAUSED, &Element::pause);
  run(GST_STATE_CHANGE_PAUSED_TO_READY, &Element::stop);
  run(GST_STATE_CHANGE_READY_TO_NULL, &Element::close);
  return result;
}

GstPad* Element::make_pad(const char* template_name, const char* name) {
  GstPad* pad = gst_pad_new_from_template(gst_element_get_pad_template(element(), template_name),
                                          name != nullptr ? name : template_name);
  gst_pad_set_element_private(pad, this);
  return pad;
}

GstFlowReturn Element::report_exception() const noexcept {
  try {
    throw;
  } catch (const Flushing&) {
    return GST_FLOW_FLUSHING;
  } catch (const InvalidArgument& error) {
    GST_ELEMENT_ERROR(element(), STREAM, FORMAT, ("%s", error.what()), (nullptr));
  } catch (const FileError& error) {
    GST_ELEMENT_ERROR(element(), RESOURCE, FAILED, ("%s", error.what()), (nullptr));
  } catch (const std::exception& error) {
    GST_ELEMENT_ERROR(element(), LIBRARY, FAILED, ("%s", error.what()), (nullptr));
  }
  return GST_FLOW_ERROR;
}

void add_pad_template(GstElementClass* klass, const char* name, GstPadDirection direction,
                      const Ref<GstCaps>& caps) {
  gst_element_class_add_pad_template(
      klass, gst_pad_template_new(name, direction, GST_PAD_ALWAYS, caps.get()));
}

Ref<GstObject> pipeline_of(GstElement* element) {
  auto top = Ref<GstObject>::share(GST_OBJECT(element));
  while (Ref parent{gst_object_get_parent(top.get())}) top = parent;
  return top;
}

bool answer_caps(GstQuery* query, const Ref<GstCaps>& caps) {
  GstCaps* filter = nullptr;
  gst_query_parse_caps(query, &filter);
  gst_query_set_caps_result(query, intersect(filter, caps.get()).get());
  return true;
}

}  // namespace cudatensor::gst
