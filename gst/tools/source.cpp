#include "gst/tools/source.hpp"

#include "gst/core/controls.hpp"
#include "gst/core/meta.hpp"
#include "gst/core/text.hpp"

namespace cudatensor::gst {
namespace {

VideoFrame as_row(VideoFrame frame) {
  const Slot& slot = frame.slot;
  // JSON would show all bytes that are not UTF-8 alike.
  const bool is_text = g_utf8_validate(slot.name->c_str(), -1, nullptr);
  frame.slot = {
      .name = is_text ? slot.name : share_text(printable(*slot.name)),
      .frame = slot.source,
      .position = GST_BUFFER_DURATION_IS_VALID(frame.buffer.get()) ? slot.position : std::nullopt,
      .time = slot.time,
      .size = slot.size};
  return frame;
}

}  // namespace

Source::Source() {
  g_autoptr(GError) error = nullptr;
  GstElement* made = gst_parse_launch_full(
      "cudafilesrc name=files animate=false ! appsink name=sink sync=false async=false "
      "max-buffers=1 enable-last-sample=false",
      nullptr, GST_PARSE_FLAG_FATAL_ERRORS, &error);
  if (made == nullptr) throw Error(concat("a GStreamer plugin is missing: ", error->message));
  pipeline_ = take_floating(made);
  element_ = Ref(gst_bin_get_by_name(GST_BIN(made), "files"));
  sink_ = Ref(gst_bin_get_by_name(GST_BIN(made), "sink"));
}

Source::~Source() { gst_element_set_state(pipeline_.get(), GST_STATE_NULL); }

std::vector<std::string> Source::list(const std::string& location) const {
  g_object_set(element(), "location", location.c_str(), nullptr);
  return FileSet::of(element())->list();
}

void Source::start(std::vector<std::string> files, int batch_size, GstElement* beside) {
  FileSet::of(element())->replace(std::move(files));
  g_object_set(element(), "batch-size", batch_size, nullptr);
  for (const char* property : {"backend", "cuda-device-id", "max-memory"})
    g_object_bind_property(beside, property, element(), property, G_BINDING_SYNC_CREATE);
  gst_element_set_state(pipeline_.get(), GST_STATE_PLAYING);
  // Nothing is written if it has not started.
  if (GST_STATE(element()) < GST_STATE_PAUSED) read_bus({});
}

std::optional<std::vector<VideoFrame>> Source::next(const OnFailure& on_failure) {
  GstSample* pulled = nullptr;
  g_signal_emit_by_name(sink_.get(), "try-pull-sample", GstClockTime{100 * GST_MSECOND}, &pulled);
  const Ref sample(pulled);
  gboolean has_ended = FALSE;
  if (!sample) g_object_get(sink_.get(), "eos", &has_ended, nullptr);
  read_bus(on_failure);
  if (has_ended) return std::nullopt;
  std::vector<VideoFrame> frames;
  if (sample)
    std::ranges::transform(frames_of(gst_sample_get_buffer(pulled)), std::back_inserter(frames),
                           as_row);
  return frames;
}

double Source::progress() const {
  double share = 0;
  g_object_get(element(), "progress", &share, nullptr);
  return share;
}

void Source::read_bus(const OnFailure& on_failure) {
  while (const Ref message{gst_bus_pop(GST_ELEMENT_BUS(pipeline_.get()))}) {
    if (GST_MESSAGE_TYPE(message.get()) == GST_MESSAGE_ERROR) {
      g_autoptr(GError) error = nullptr;
      gst_message_parse_error(message.get(), &error, nullptr);
      throw Error(error->message);
    }
    if (!gst_message_has_name(message.get(), "cudatensor-event")) continue;
    const GstStructure* event = gst_message_get_structure(message.get());
    int file = 0;
    gst_structure_get_int(event, "source", &file);
    on_failure(file, gst_structure_get_string(event, "reason"));
  }
}

}  // namespace cudatensor::gst
