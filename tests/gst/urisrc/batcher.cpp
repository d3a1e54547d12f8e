#include "tests/gst/urisrc/batcher.hpp"

#include <thread>

namespace cudatensor::test {

Batcher::Batcher(const std::string& properties, const std::string& backend, const std::string& rest)
    : pipeline_(concat("cudabatch name=b ", properties, " ! ", rest), backend),
      batch_(pipeline_.element("b")) {
  tolerate_upstream_critical();
  const auto count = [](GstPad*, GstPadProbeInfo* info, gpointer data) {
    auto& batcher = *static_cast<Batcher*>(data);
    const std::lock_guard lock(batcher.mutex_);
    for (const auto& slot : gstcudatensor::frames_of(GST_PAD_PROBE_INFO_BUFFER(info)))
      ++batcher.frames_[slot.source];
    return GST_PAD_PROBE_OK;
  };
  gst_pad_add_probe(pipeline_.pad("b", "src").get(), GST_PAD_PROBE_TYPE_BUFFER, count, this,
                    nullptr);
}

int Batcher::frames_of(int id) {
  const std::lock_guard lock(mutex_);
  return frames_[id];
}

std::vector<int> Batcher::events(const char* kind) {
  std::vector<int> sources;
  for (const Ref<GstMessage>& message : pipeline_.messages(GST_MESSAGE_ELEMENT)) {
    if (const auto source = source_of_event(message.get(), kind)) sources.push_back(*source);
  }
  return sources;
}

std::vector<Batcher::Failure> Batcher::failures() {
  std::vector<Failure> all;
  for (const Ref<GstMessage>& message : pipeline_.messages(GST_MESSAGE_ERROR)) {
    g_autoptr(GError) error = nullptr;
    gst_message_parse_error(message.get(), &error, nullptr);
    all.push_back({gstcudatensor::failed_source(message.get()), error->message});
  }
  return all;
}

void Batcher::wait_for_frames(int id, int count) {
  wait_for(concat(count, " frames of source ", id), [&] { return frames_of(id) >= count; });
}

void Batcher::wait_for_ended(int id) {
  wait_for(concat("the end of source ", id),
           [&] { return std::ranges::count(events("ended"), id) > 0; });
}

void Batcher::wait_for_end() {
  wait_for("the end of the stream", [&] { return !pipeline_.messages(GST_MESSAGE_EOS).empty(); });
}

std::optional<int> source_of_event(GstMessage* message, const char* kind) {
  if (!gst_message_has_name(message, "cudatensor-event")) return std::nullopt;
  const GstStructure* fields = gst_message_get_structure(message);
  int source = 0;
  const bool matches = g_str_equal(gst_structure_get_string(fields, "event"), kind) &&
                       gst_structure_get_int(fields, "source", &source);
  return matches ? std::optional(source) : std::nullopt;
}

void wait_for(const std::string& what, const std::function<bool()>& is_done) {
  const Clock::time_point deadline = Clock::now() + 30s;
  for (; !is_done(); std::this_thread::sleep_for(1ms))
    require(Clock::now() < deadline, "waited in vain for ", what);
}

}  // namespace cudatensor::test
