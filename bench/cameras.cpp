// Usage: camera_bench CAMERAS COUNTED PIPELINE
// Plays a pipeline whose sources are named camera0 and so on, and whose sink is named out. Prints a
// line once all the cameras are up, and then measures the first COUNTED of them until its input
// ends. A frame's delay runs from when its last packet leaves the jitter buffer until it reaches
// the sink, and a frame counts as dropped wherever it was lost.
#include <algorithm>
#include <filesystem>
#include <iostream>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>

#include "bench/gpu.hpp"
#include "bench/pipeline.hpp"
#include "gst/core/identity.hpp"

namespace cudatensor::bench {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr double kFrameNanoseconds = 1e9 / 30;

struct Camera {
  std::mutex mutex;
  std::map<int64_t, Clock::time_point> last_packets;  // By PTS.
  std::optional<int64_t> pts;
};

struct Tally {
  std::vector<Camera> cameras;
  int counted;
  std::mutex mutex;
  int up = 0;
  bool is_counting = false;
  int64_t dropped = 0;
  int64_t returns = 0;
  std::vector<float> delays;  // In milliseconds.

  void note(const gst::Slot& slot) {
    Camera& camera = cameras[slot.source];
    const std::scoped_lock lock(mutex, camera.mutex);
    const std::optional<int64_t> before = std::exchange(camera.pts, slot.pts);
    up += before ? 0 : 1;
    const auto sent = camera.last_packets.lower_bound(*slot.pts - 1'000'000);
    if (is_counting && slot.source < counted) {
      dropped += std::max<int64_t>(
          std::llround(static_cast<double>(*slot.pts - *before) / kFrameNanoseconds) - 1, 0);
      delays.push_back(
          sent == camera.last_packets.end()
              ? INFINITY
              : std::chrono::duration<float, std::milli>(Clock::now() - sent->second).count());
    }
    returns +=
        is_counting && slot.source >= counted && *slot.pts - *before > int64_t{GST_SECOND} ? 1 : 0;
    camera.last_packets.erase(camera.last_packets.begin(), sent);
  }
};

void watch_packets(GstElement* /*urisrc*/, GstElement* source, Camera* camera) {
  const auto watch_pad = +[](GstElement*, GstPad* pad, Camera* watched) {
    const auto note = [](GstPad*, GstPadProbeInfo* info, gpointer data) {
      auto& own = *static_cast<Camera*>(data);
      const std::lock_guard lock(own.mutex);
      own.last_packets[static_cast<int64_t>(GST_BUFFER_PTS(GST_PAD_PROBE_INFO_BUFFER(info)))] =
          Clock::now();
      return GST_PAD_PROBE_OK;
    };
    gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER, note, watched, nullptr);
  };
  g_signal_connect(source, "pad-added", G_CALLBACK(watch_pad), camera);
}

int64_t entries_in(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

void measure(int cameras, int counted, const std::string& description) {
  Tally tally{std::vector<Camera>(cameras), counted};
  const Pipeline pipeline(description);
  for (int id = 0; id < cameras; ++id)
    g_signal_connect(pipeline.element(concat("camera", id)), "source-setup",
                     G_CALLBACK(watch_packets), &tally.cameras[id]);
  const auto note_batch = [](GstPad*, GstPadProbeInfo* info, gpointer data) {
    const gst::SlotTable slots = gst::frame_slots(GST_PAD_PROBE_INFO_BUFFER(info));
    for (const gst::Slot& slot : *slots) static_cast<Tally*>(data)->note(slot);
    return GST_PAD_PROBE_OK;
  };
  gst_pad_add_probe(gst::Ref(gst_element_get_static_pad(pipeline.element("out"), "sink")).get(),
                    GST_PAD_PROBE_TYPE_BUFFER, note_batch, &tally, nullptr);

  const Clock::time_point made = Clock::now();
  pipeline.play();
  const double model_seconds = seconds_since(made);
  const Clock::time_point started = Clock::now();
  for (bool are_up = false; !are_up && !pipeline.has_ended(20ms);) {
    const std::lock_guard lock(tally.mutex);
    are_up = tally.is_counting = tally.up == cameras;
    require(Clock::now() - started < Pipeline::kPatience, "only ", tally.up,
            " cameras have come up");
  }
  std::cout << nlohmann::json{{"model_seconds", model_seconds},
                              {"up_seconds", seconds_since(started)}}
            << std::endl;

  const Clock::time_point start = Clock::now();
  const std::clock_t cpu_start = std::clock();
  std::cin.get();
  const std::lock_guard lock(tally.mutex);
  tally.is_counting = false;
  require(!tally.delays.empty(), "no frame has come");
  std::ranges::sort(tally.delays);
  const auto percentile = [&](size_t p) {
    return tally.delays[(tally.delays.size() - 1) * p / 100];
  };
  constexpr double kMib = 1 << 20;
  nlohmann::json report{{"frames", tally.delays.size()},
                        {"dropped", tally.dropped},
                        {"returns", tally.returns},
                        {"p50_ms", percentile(50)},
                        {"p99_ms", percentile(99)},
                        {"most_ms", percentile(100)},
                        {"cores", static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC /
                                      seconds_since(start)},
                        {"threads", entries_in("/proc/self/task")},
                        {"descriptors", entries_in("/proc/self/fd")},
                        {"host_mib", static_cast<double>(resident_bytes()) / kMib}};
  if constexpr (kWithCuda) {
    if (description.find("provider=cuda") != std::string::npos)
      report["device_mib"] = static_cast<double>(memory_in_use(Device::cuda())) / kMib;
  }
  std::cout << report << std::endl;
}

}  // namespace
}  // namespace cudatensor::bench

int main(int argc, char** argv) try {
  gst_init(&argc, &argv);
  cudatensor::require(argc == 4, "usage: camera_bench CAMERAS COUNTED PIPELINE");
  cudatensor::bench::measure(std::stoi(argv[1]), std::stoi(argv[2]), argv[3]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "camera_bench: " << error.what() << '\n';
  return 1;
}
