// Many H.264 streams, each paced as a camera, through NVDEC into letterboxed batches. Prints, as
// JSON, what was dropped, and the delay from a frame's arrival at cudabatch until its tensor is
// ready.
#include <gst/app/app.h>

#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>
#include <thread>

#include "bench/pipeline.hpp"
#include "gst/core/meta.hpp"

namespace cudatensor::bench {
namespace {

using gst::Ref;
using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr int kRate = 30;
constexpr int kBatchSize = 32;
constexpr const char* kCoded = "video/x-h264,stream-format=byte-stream,alignment=au";

// Null at the end.
Ref<GstSample> pull(const Pipeline& pipeline) {
  GstAppSink* sink = GST_APP_SINK(pipeline.element("out"));
  for (;;) {
    if (Ref sample{gst_app_sink_try_pull_sample(sink, GST_SECOND)}) return sample;
    if (pipeline.has_ended(0ms) || gst_app_sink_is_eos(sink)) return {};
  }
}

std::vector<Ref<GstSample>> read_pictures(const std::string& clip) {
  const Pipeline reader(concat("filesrc location=\"", clip, "\" ! h264parse ! ", kCoded,
                               " ! appsink name=out sync=false"));
  reader.play();
  std::vector<Ref<GstSample>> pictures;
  while (const Ref<GstSample> sample = pull(reader))
    pictures.emplace_back(gst_sample_copy(sample.get()));
  require(!pictures.empty(), clip, " holds no H.264 byte stream");
  return pictures;
}

// The cameras' frames are spread evenly over each period. They are switched on one by one, because
// a decoder takes a while to open.
void act_as_cameras(const std::stop_token& stop, const Pipeline& pipeline, int cameras,
                    const std::vector<Ref<GstSample>>& pictures) {
  std::vector<GstAppSrc*> sources(cameras);
  for (int id = 0; id < cameras; ++id) {
    sources[id] = GST_APP_SRC(pipeline.element(concat("camera", id)));
    gst_app_src_set_caps(sources[id], gst_sample_get_caps(pictures[0].get()));
  }
  const Clock::time_point start = Clock::now();
  for (int64_t turn = 0; !stop.stop_requested(); ++turn) {
    const int64_t id = turn % cameras;
    const int64_t frame = turn / cameras - 2 * id;
    const auto time = turn * std::chrono::nanoseconds(1s) / (kRate * cameras);
    std::this_thread::sleep_until(start + time);
    if (frame < 0) continue;
    GstBuffer* picture =
        gst_buffer_copy(gst_sample_get_buffer(pictures[frame % pictures.size()].get()));
    GST_BUFFER_PTS(picture) = GST_BUFFER_DTS(picture) = time.count();
    gst_app_src_push_buffer(sources[id], picture);
  }
}

uint64_t total(const Pipeline& pipeline, const char* field) {
  g_autoptr(GstStructure) stats = nullptr;
  g_object_get(pipeline.element("b"), "stats", &stats, nullptr);
  uint64_t sum = 0;
  for (int i = 0; i < gst_structure_n_fields(stats); ++i) {
    const GValue* counts = gst_structure_get_value(stats, gst_structure_nth_field_name(stats, i));
    sum += g_value_get_uint64(gst_structure_get_value(gst_value_get_structure(counts), field));
  }
  return sum;
}

// In milliseconds, sorted.
std::vector<double> delays_for(const Pipeline& pipeline, Clock::duration time) {
  const gst::TensorType type{DType::uint8, {kBatchSize, 3, 640, 640}};
  std::vector<double> delays;
  for (const auto end = Clock::now() + time; Clock::now() < end;) {
    const gst::SharedTensor images =
        gst::payload_of(gst_sample_get_buffer(pull(pipeline).get()), type);
    images.storage->begin_read(gst::host_stream());
    const int64_t ready = g_get_real_time();
    for (const gst::Slot& slot : *images.slots)
      delays.push_back(static_cast<double>(ready - slot.time) / 1000);
  }
  std::sort(delays.begin(), delays.end());
  return delays;
}

void measure(const std::string& clip, int cameras, std::chrono::seconds time) {
  const std::vector<Ref<GstSample>> pictures = read_pictures(clip);
  std::string description = concat(
      "cudabatch name=b backend=cuda batch-size=", kBatchSize,
      " ! cudaresize backend=cuda preset=ultralytics dtype=uint8 ! appsink name=out sync=false");
  for (int id = 0; id < cameras; ++id) {
    description += concat(" appsrc name=camera", id,
                          " is-live=true format=time max-bytes=0 ! nvh264dec ! b.sink_", id);
  }
  const Pipeline pipeline(description);
  pipeline.play();
  const std::jthread feeder(
      [&](const std::stop_token& stop) { act_as_cameras(stop, pipeline, cameras, pictures); });

  delays_for(pipeline, 2000ms * cameras / kRate + 4s);
  const uint64_t dropped_at_start = total(pipeline, "dropped");
  const std::vector<double> delays = delays_for(pipeline, time);
  const auto percentile = [&](size_t p) { return delays[(delays.size() - 1) * p / 100]; };
  std::cout << nlohmann::json{{"frames", delays.size()},
                              {"dropped", total(pipeline, "dropped") - dropped_at_start},
                              {"p50_ms", percentile(50)},
                              {"p99_ms", percentile(99)},
                              {"most_ms", percentile(100)}}
            << std::endl;
}

}  // namespace
}  // namespace cudatensor::bench

int main(int argc, char** argv) try {
  gst_init(&argc, &argv);
  cudatensor::require(argc == 4, "usage: live_bench CLIP.h264 CAMERAS SECONDS");
  cudatensor::bench::measure(argv[1], std::stoi(argv[2]), std::chrono::seconds(std::stoi(argv[3])));
  return 0;
} catch (const cudatensor::bench::Absent&) {
  std::cout << "null\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << "live_bench: " << error.what() << '\n';
  return 1;
}
