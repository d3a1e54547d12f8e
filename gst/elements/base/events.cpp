#include "gst/elements/base/events.hpp"

#include <ctime>
#include <iomanip>

#include "gst/core/identity.hpp"
#include "gst/elements/base/event_listener.hpp"
#include "gst/elements/base/own_query.hpp"
#include "tensor/error.hpp"

namespace cudatensor::gst {
namespace {

constexpr const char* kSourceLeft = "cudatensor-source-left";
constexpr const char* kNoRegions = "cudatensor-no-regions";
constexpr const char* kRecording = "cudatensor-recording";
constexpr const char* kIdentity = "cudatensor-identity";

}  // namespace

SourceEvent SourceEvent::about_frame(const char* event, const Slot& slot) {
  SourceEvent about{.event = event, .name = slot.name, .frame = slot.frame, .pts = slot.pts};
  if (slot.source != Slot::kNoSource) about.source = slot.source;
  return about;
}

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
  if (event.frame) gst_structure_set(fields, "frame", G_TYPE_INT64, *event.frame, nullptr);
  if (event.pts) gst_structure_set(fields, "pts", G_TYPE_INT64, *event.pts, nullptr);
  if (event.zone) set_text("zone", *event.zone);
  if (event.line) set_text("line", *event.line);
  if (event.track) gst_structure_set(fields, "track", G_TYPE_INT64, *event.track, nullptr);
  if (event.label) set_text("label", *event.label);
  if (event.direction != nullptr) set_text("direction", event.direction);
  if (!event.path.empty()) set_text("path", event.path);
  if (const auto& health = event.health) {
    gst_structure_set(fields, "fps", G_TYPE_DOUBLE, health->fps, "dropped", G_TYPE_INT64,
                      health->dropped, nullptr);
    if (health->delay) gst_structure_set(fields, "delay", G_TYPE_DOUBLE, *health->delay, nullptr);
  }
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

Ref<GstEvent> make_no_regions(SlotTable frames) {
  const Ref carrier(gst_buffer_new());
  set_cut(carrier.get(), {std::move(frames)});
  return Ref(gst_event_new_custom(
      GST_EVENT_CUSTOM_DOWNSTREAM,
      gst_structure_new(kNoRegions, "frames", GST_TYPE_BUFFER, carrier.get(), nullptr)));
}

SlotTable parse_no_regions(GstEvent* event) {
  if (!gst_event_has_name(event, kNoRegions)) return nullptr;
  const GValue* carrier = gst_structure_get_value(gst_event_get_structure(event), "frames");
  return frame_slots(gst_value_get_buffer(carrier));
}

std::optional<SourceIdentity> query_identity(GstPad* pad) {
  const Ref query(gst_query_new_custom(GST_QUERY_CUSTOM, gst_structure_new_empty(kIdentity)));
  int source = 0;
  gchar* name = nullptr;
  if (!gst_pad_peer_query(pad, query.get()) ||
      !gst_structure_get(gst_query_get_structure(query.get()), "source", G_TYPE_INT, &source,
                         "name", G_TYPE_STRING, &name, nullptr))
    return std::nullopt;
  return SourceIdentity{source, share_text(take_string(name))};
}

bool answer_identity(GstQuery* query, int source, const std::string& name) {
  const GstStructure* asked = gst_query_get_structure(query);
  if (asked == nullptr || !gst_structure_has_name(asked, kIdentity)) return false;
  gst_structure_set(gst_query_writable_structure(query), "source", G_TYPE_INT, source, "name",
                    G_TYPE_STRING, take_string(g_utf8_make_valid(name.c_str(), -1)).c_str(),
                    nullptr);
  return true;
}

Recording query_recording(GstPad* pad) { return ask_peer<Recording>(pad, kRecording); }
Recording* recording_in(GstQuery* query) { return answer_in<Recording>(query, kRecording); }

std::string iso_8601(int64_t microseconds) {
  const std::time_t seconds = microseconds / G_USEC_PER_SEC;
  std::tm utc{};
  gmtime_r(&seconds, &utc);
  return concat(std::put_time(&utc, "%FT%T."), std::setfill('0'), std::setw(3),
                microseconds / 1000 % 1000, 'Z');
}

}  // namespace cudatensor::gst
