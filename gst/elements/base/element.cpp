#include "gst/elements/base/element.hpp"

#include "gst/core/caps.hpp"
#include "gst/core/engine.hpp"
#include "gst/core/text.hpp"

namespace cudatensor::gst {

GstStateChangeReturn Element::change_state(GstStateChange change, GstElementClass* parent) {
  const auto run = [&](GstStateChange when, void (Element::*step)()) {
    return change != when || guard([&] { (this->*step)(); }) == GST_FLOW_OK;
  };
  const bool may_change = run(GST_STATE_CHANGE_NULL_TO_READY, &Element::open) &&
                          run(GST_STATE_CHANGE_READY_TO_PAUSED, &Element::begin_run) &&
                          run(GST_STATE_CHANGE_PAUSED_TO_PLAYING, &Element::play);
  const GstStateChangeReturn result =
      may_change ? parent->change_state(element(), change) : GST_STATE_CHANGE_FAILURE;
  // An element that stays in READY is never asked to stop.
  if (result == GST_STATE_CHANGE_FAILURE) run(GST_STATE_CHANGE_READY_TO_PAUSED, &Element::end_run);
  // The way down always succeeds, so that a pipeline can be disposed of after any error.
  run(GST_STATE_CHANGE_PLAYING_TO_PAUSED, &Element::pause);
  run(GST_STATE_CHANGE_PAUSED_TO_READY, &Element::end_run);
  run(GST_STATE_CHANGE_READY_TO_NULL, &Element::close);
  return result;
}

void Element::begin_run() {
  Configuration::of(element()).begin_run();
  start();
}

void Element::end_run() {
  Configuration::of(element()).end_run();
  stop();
}

GstPad* Element::make_pad(const char* template_name, const char* name) {
  GstPad* pad = gst_pad_new_from_template(gst_element_get_pad_template(element(), template_name),
                                          name != nullptr ? name : template_name);
  gst_pad_set_element_private(pad, this);
  return pad;
}

GstFlowReturn Element::report_exception() const noexcept {
  const auto post = [&](GQuark domain, gint code, const char* cause) {
    GST_CAT_WARNING_OBJECT(category(), element(), "error: %s", printable(cause).c_str());
    gst_element_message_full(element(), GST_MESSAGE_ERROR, domain, code,
                             g_strdup(printable(cause).c_str()), nullptr, __FILE__, "guard",
                             __LINE__);
  };
  try {
    throw;
  } catch (const Flushing&) {
    return GST_FLOW_FLUSHING;
  } catch (const InvalidArgument& error) {
    post(GST_STREAM_ERROR, GST_STREAM_ERROR_FORMAT, error.what());
  } catch (const FileError& error) {
    post(GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_FAILED, error.what());
  } catch (const std::bad_alloc&) {
    post(GST_LIBRARY_ERROR, GST_LIBRARY_ERROR_FAILED, "out of host memory");
  } catch (const std::exception& error) {
    post(GST_LIBRARY_ERROR, GST_LIBRARY_ERROR_FAILED, error.what());
  }
  return GST_FLOW_ERROR;
}

void add_pad_template(GstElementClass* klass, const char* name, GstPadDirection direction,
                      const Ref<GstCaps>& caps) {
  gst_element_class_add_pad_template(
      klass, gst_pad_template_new(name, direction, GST_PAD_ALWAYS, caps.get()));
}

bool answer_caps(GstQuery* query, const Ref<GstCaps>& caps) {
  GstCaps* filter = nullptr;
  gst_query_parse_caps(query, &filter);
  gst_query_set_caps_result(query, intersect(filter, caps.get()).get());
  return true;
}

}  // namespace cudatensor::gst
