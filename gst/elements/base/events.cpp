#include "gst/elements/base/events.hpp"

#include <ctime>
#include <iomanip>

#include "gst/elements/base/event_listener.hpp"
#include "tensor/error.hpp"

namespace cudatensor::gst {
namespace {

constexpr const char* kSourceLeft = "cudatensor-source-left";

}  // namespace

void post_event(GstElement* element, const SourceEvent& event) {
  GstStructure* fields = gst_structure_new_empty("cudatensor-event");
  const auto set_text = [&](const char* field, const std::string& text) {
    gst_structure_set(fields, field, G_TYPE_STRING,
                      take_string(g_utf8_make_valid(text.c_str(), -1)).c_str(), nullptr);
  };
  set_text("event", event.event);
  set_text("element", take_string(gst_element_get_name(element)));
  if (event.source) gst_structure_set(fields, "source", G_TYPE_INT, *event.source, nullptr);
  if (event.name) set_text("name", *event.name);
  set_text("time", iso_8601(g_get_real_time()));
  if (event.value) gst_structure_set(fields, "value", G_TYPE_DOUBLE, *event.value, nullptr);
  if (!event.reason.empty()) set_text("reason", event.reason);
  EventListener::tell_all(element, fields);
  gst_element_post_message(element, gst_message_new_element(GST_OBJECT(element), fields));
}

Ref<GstEvent> make_source_left(int source) {
  return Ref(
      gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM,
                           gst_structure_new(kSourceLeft, "source", G_TYPE_INT, source, nullptr)));
}

std::optional<int> parse_source_left(GstEvent* event) {
  int source = 0;
  if (!gst_event_has_name(event, kSourceLeft) ||
      !gst_structure_get_int(gst_event_get_structure(event), "source", &source))
    return std::nullopt;
  return source;
}

std::string iso_8601(int64_t microseconds) {
  const std::time_t seconds = microseconds / G_USEC_PER_SEC;
  std::tm utc{};
  gmtime_r(&seconds, &utc);
  return concat(std::put_time(&utc, "%FT%T."), std::setfill('0'), std::setw(3),
                microseconds / 1000 % 1000, 'Z');
}

}  // namespace cudatensor::gst
