#include "tests/gst/pipeline.hpp"

#include <gst/app/app.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <random>
#include <thread>

#include "gst/core/caps.hpp"

namespace cudatensor::test {
namespace {

using namespace std::chrono_literals;

class GStreamer : public testing::Environment {
  void SetUp() override {
    gst_init(nullptr, nullptr);
    g_log_set_always_fatal(static_cast<GLogLevelFlags>(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING));
  }
  // The leak tracer, if it is on, warns here of each object that is left.
  void TearDown() override { gst_deinit(); }
};
[[maybe_unused]] const auto* const kGStreamer = testing::AddGlobalTestEnvironment(new GStreamer);

std::string text_of(GstMessage* message) {
  g_autoptr(GError) error = nullptr;
  const bool is_error = GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR;
  (is_error ? gst_message_parse_error : gst_message_parse_warning)(message, &error, nullptr);
  return error->message;
}

GstVideoInfo info_of(const std::string& caps) {
  GstVideoInfo info;
  require(gst_video_info_from_caps(&info, Ref(gst_caps_from_string(caps.c_str())).get()),
          "bad caps ", caps);
  return info;
}

}  // namespace

Pipeline::Pipeline(const std::string& description, const std::string& backend) {
  g_autoptr(GError) error = nullptr;
  GstElement* parsed = gst_parse_launch(description.c_str(), &error);
  if (parsed != nullptr) pipeline_ = gst::take_floating(parsed);
  if (error != nullptr) throw Error(error->message);
  for (GList* child = GST_BIN_CHILDREN(get()); child != nullptr && !backend.empty();
       child = child->next) {
    gst_util_set_object_arg(G_OBJECT(child->data), "backend", backend.c_str());
  }
  const auto collect = [](GstBus* /*bus*/, GstMessage* message, gpointer self) {
    auto& pipeline = *static_cast<Pipeline*>(self);
    const std::lock_guard lock(pipeline.mutex_);
    pipeline.messages_.emplace_back(message);
    return GST_BUS_DROP;
  };
  gst_bus_set_sync_handler(Ref(gst_element_get_bus(get())).get(), collect, this, nullptr);
}

Pipeline::~Pipeline() {
  stop();
  gst_bus_set_sync_handler(Ref(gst_element_get_bus(get())).get(), nullptr, nullptr, nullptr);
}

GstElement* Pipeline::element(const char* name) const {
  const Ref found(gst_bin_get_by_name(GST_BIN(get()), name));
  require(found.get() != nullptr, "the pipeline has no ", name);
  return found.get();
}

Ref<GstPad> Pipeline::pad(const char* element_name, const char* pad_name) const {
  return Ref(gst_element_get_static_pad(element(element_name), pad_name));
}

void Pipeline::set(const char* element_name, const char* property, const std::string& value) const {
  gst_util_set_object_arg(G_OBJECT(element(element_name)), property, value.c_str());
}

Pipeline& Pipeline::play() {
  gst_element_set_state(get(), GST_STATE_PLAYING);
  return *this;
}

void Pipeline::stop() {
  gst_element_set_state(get(), GST_STATE_NULL);
  const std::lock_guard lock(mutex_);
  messages_.clear();
}

void Pipeline::push(const std::string& caps, const Buffer& buffer, const char* source) const {
  const Ref sample(gst_sample_new(buffer.get(), Ref(gst_caps_from_string(caps.c_str())).get(),
                                  nullptr, nullptr));
  gst_app_src_push_sample(GST_APP_SRC(element(source)), sample.get());
}

void Pipeline::tag_orientation(const char* orientation, const char* source) const {
  const auto push_first = [](GstPad* own, GstPadProbeInfo* /*info*/, gpointer value) {
    gst_pad_push_event(
        own, gst_event_new_tag(gst_tag_list_new(GST_TAG_IMAGE_ORIENTATION, value, nullptr)));
    return GST_PAD_PROBE_REMOVE;
  };
  gst_pad_add_probe(pad(source, "src").get(), GST_PAD_PROBE_TYPE_BUFFER, push_first,
                    g_strdup(orientation), g_free);
}

void Pipeline::end(const char* source) const {
  gst_app_src_end_of_stream(GST_APP_SRC(element(source)));
}

void Pipeline::wait_until(const std::function<bool()>& is_done, bool expects_error) {
  const auto deadline = std::chrono::steady_clock::now() + 30s;
  while (!is_done()) {
    if (const auto errors = messages(GST_MESSAGE_ERROR); !errors.empty() && !expects_error) {
      throw Error(text_of(errors[0].get()));
    }
    if (std::chrono::steady_clock::now() > deadline) throw Error("the pipeline is stuck");
    std::this_thread::sleep_for(200us);
  }
}

Buffer Pipeline::pull() {
  GstAppSink* sink = GST_APP_SINK(element("out"));
  Ref<GstSample> sample;
  wait_until([&] {
    sample = Ref(gst_app_sink_try_pull_sample(sink, GST_MSECOND));
    return sample || (gst_app_sink_is_eos(sink) && messages(GST_MESSAGE_ERROR).empty());
  });
  if (!sample) return {};
  caps_ = gst::to_string(gst_sample_get_caps(sample.get()));
  Buffer buffer = Buffer::share(gst_sample_get_buffer(sample.get()));
  // The sink keeps the sample for reuse, and with it the buffer.
  GstSample* kept = sample.release();
  gst_sample_unref(kept);
  gst_sample_set_buffer(kept, nullptr);
  return buffer;
}

std::vector<Buffer> Pipeline::pull_all() {
  std::vector<Buffer> buffers;
  while (Buffer buffer = pull()) buffers.push_back(std::move(buffer));
  return buffers;
}

void Pipeline::wait_for_end() {
  wait_until(
      [&] { return !messages(GST_MESSAGE_EOS).empty() && messages(GST_MESSAGE_ERROR).empty(); });
}

void Pipeline::wait_for_end_or_error() {
  wait_until(
      [&] { return !messages(GST_MESSAGE_EOS).empty() || !messages(GST_MESSAGE_ERROR).empty(); },
      true);
}

std::vector<std::string> Pipeline::own_errors() {
  std::vector<std::string> texts;
  for (const Ref<GstMessage>& error : messages(GST_MESSAGE_ERROR)) {
    auto* maker = GST_PLUGIN_FEATURE(gst_element_get_factory(GST_ELEMENT(error->src)));
    if (g_strcmp0(gst_plugin_feature_get_plugin_name(maker), "cudatensor") == 0)
      texts.push_back(text_of(error.get()));
  }
  return texts;
}

std::string Pipeline::wait_for(GstMessageType type) {
  wait_until([&] { return !messages(type).empty(); }, type == GST_MESSAGE_ERROR);
  return text_of(messages(type)[0].get());
}

std::vector<Ref<GstMessage>> Pipeline::messages(GstMessageType type) {
  const std::lock_guard lock(mutex_);
  std::vector<Ref<GstMessage>> found;
  std::copy_if(messages_.begin(), messages_.end(), std::back_inserter(found),
               [&](const Ref<GstMessage>& message) { return message->type == type; });
  return found;
}

void ElementTest::SetUp() {
  BackendTest::SetUp();
  folder_ = gst::take_string(g_dir_make_tmp("cudatensor-XXXXXX", nullptr));
}

void ElementTest::TearDown() { std::filesystem::remove_all(folder_); }

std::unique_ptr<Pipeline> ElementTest::start(const std::string& elements) const {
  const bool has_sink = elements.find("sink") != std::string::npos;
  auto pipeline = std::make_unique<Pipeline>(
      concat("appsrc name=in format=time ! ", elements,
             has_sink ? "" : " ! appsink name=out sync=false async=false enable-last-sample=false"),
      GetParam());
  pipeline->play();
  return pipeline;
}

Buffer ElementTest::convert(const std::string& elements, const std::string& caps,
                            const Buffer& buffer) const {
  const auto pipeline = start(elements);
  pipeline->push(caps, buffer);
  return pipeline->pull();
}

std::string ElementTest::error_of(const std::string& elements, const std::string& caps,
                                  const Buffer& buffer) const {
  const auto pipeline = start(elements);
  pipeline->push(caps, buffer);
  std::string error = pipeline->wait_for(GST_MESSAGE_ERROR);
  gst_element_set_state(pipeline->get(), GST_STATE_NULL);
  EXPECT_THAT(pipeline->own_errors(), testing::SizeIs(testing::Le(1))) << elements;
  return error;
}

std::string video_caps(const std::string& format, int width, int height, const std::string& more) {
  return concat("video/x-raw,framerate=30/1,format=", format, ",width=", width, ",height=", height,
                more.empty() ? "" : ",", more);
}

std::string tensor_caps(const std::string& type, const std::string& dims) {
  return concat("tensor/strided,type=", type, ",dims=<", dims, ">");
}

Buffer flat_frame_16(const std::string& caps, std::array<int, 3> components) {
  const GstVideoInfo info = info_of(caps);
  const bool is_deep = gst_video_format_get_info(info.finfo->unpack_format)->bits > 8;
  std::vector<uint16_t> deep;
  std::vector<uint8_t> shallow;
  for (int x = 0; x < info.width + 4; ++x) {
    for (const int value : {0xffff, components[0], components[1], components[2]}) {
      deep.push_back(value);
      shallow.push_back(value >> 8);
    }
  }
  Buffer buffer = buffer_of(std::vector<uint8_t>(info.size));
  GstVideoFrame frame;
  gst_video_frame_map(&frame, &info, buffer.get(), GST_MAP_WRITE);
  for (int y = 0; y < info.height; ++y) {
    info.finfo->pack_func(info.finfo, GST_VIDEO_PACK_FLAG_NONE,
                          is_deep ? static_cast<void*>(deep.data()) : shallow.data(), 0, frame.data,
                          frame.info.stride, info.chroma_site, y, info.width);
  }
  gst_video_frame_unmap(&frame);
  return buffer;
}

Buffer flat_frame(const std::string& caps, std::array<int, 3> components) {
  return flat_frame_16(caps, {components[0] << 8, components[1] << 8, components[2] << 8});
}

Buffer noise_frame(const std::string& caps, unsigned seed) {
  std::vector<uint8_t> bytes(info_of(caps).size);
  std::generate(bytes.begin(), bytes.end(), std::mt19937(seed));
  return buffer_of(bytes);
}

Buffer at(int milliseconds, Buffer buffer) {
  buffer = Buffer(gst_buffer_make_writable(buffer.release()));
  GST_BUFFER_PTS(buffer.get()) = milliseconds * GST_MSECOND;
  return buffer;
}

const gst::SharedTensor& attached(const Buffer& buffer, const std::string& name) {
  const gst::SharedTensor* tensor = gst::find_attached(buffer.get(), name);
  if (tensor == nullptr) throw Error(concat("no tensor ", name, " is attached"));
  return *tensor;
}

std::vector<double> values_of(const Buffer& buffer, const std::string& name) {
  const AnyConstTensor view = attached(buffer, name).host_view();
  return visit_dtype(view.dtype(), [&](auto item) {
    const auto* items = static_cast<const decltype(item)*>(view.data());
    return std::vector<double>(items, items + view.count());
  });
}

std::vector<gst::Slot> slots_of(const Buffer& buffer, const Pipeline& from) {
  const Ref caps(gst_caps_from_string(from.caps().c_str()));
  return *gst::payload_of(buffer.get(), gst::parse_tensor_caps(caps.get())).slots;
}

std::string read_file(const std::string& path) { return concat(std::ifstream(path).rdbuf()); }

void write_file(const std::string& path, const std::string& bytes) { std::ofstream(path) << bytes; }

std::vector<nlohmann::json> read_json_lines(const std::string& path) {
  std::vector<nlohmann::json> lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) lines.push_back(nlohmann::json::parse(line));
  return lines;
}

}  // namespace cudatensor::test
