// Cameras come and go, and are recorded, for CUDATENSOR_SOAK_SECONDS, and the process holds no more
// at the end.
#include <atomic>
#include <numeric>
#include <sstream>

#include "tests/gst/urisrc/fixture.hpp"
#include "tests/gst/urisrc/usage.hpp"

namespace cudatensor::test {
namespace {

// A sanitizer holds freed memory back, and keeps a record of each thread that there has been.
constexpr bool kIsSanitized = CUDATENSOR_SANITIZED;

// A stream-ordered pool grows by this much at a time, and may need one such step late.
constexpr long kDeviceSlackMib = 32;
constexpr const char* kNotListed = "nvidia-smi does not list this process's device memory";

/// The driver's count for this process, decoders included. In some containers it gives none.
std::optional<long> device_mib() {
  g_autofree gchar* listing = nullptr;
  require(g_spawn_command_line_sync(
              "nvidia-smi --query-compute-apps=pid,used_memory --format=csv,noheader,nounits",
              &listing, nullptr, nullptr, nullptr),
          "cannot run nvidia-smi");
  std::istringstream rows(listing);
  char comma = 0;
  for (long process = 0, mib = 0; rows >> process >> comma >> mib;) {
    if (process == getpid()) return mib;
  }
  return std::nullopt;
}

/// A playing pipeline and its cameras. It keeps no record that grows.
class Site {
 public:
  static constexpr int kCameras = 4;

  explicit Site(const std::string& backend, const std::string& folder)
      : folder_(folder),
        pipeline_(
            "cudabatch name=b batch-size=4 health-seconds=1 ! cudaresize width=32 height=32 "
            "keep-ratio=true"
            " ! cudatensorstats motion=true ! cudaargsort tensor=stats.mean"
            " ! cudatensorgate tensor=stats.mean min=0.8"
            " ! cudarecord name=clips before-seconds=0.5 after-seconds=0.5 location=" +
                folder +
                "/{name}.mp4"
                " ! cudarecord name=stills location=" +
                folder +
                "/{name}.jpg"
                " ! fakesink name=end sync=false async=false",
            backend) {
    tolerate_upstream_critical();
    const Ref bus(gst_element_get_bus(pipeline_.get()));
    gst_bus_set_sync_handler(bus.get(), nullptr, nullptr, nullptr);
    gst_bus_set_sync_handler(bus.get(), note_message, this, nullptr);
    gst_pad_add_probe(pipeline_.pad("end", "sink").get(), GST_PAD_PROBE_TYPE_BUFFER, note_results,
                      this, nullptr);
    for (int place = 0; place < kCameras; ++place) {
      cameras_[place].start({.codec = "h264"});
      add_source(place, place);
    }
    pipeline_.play();
    wait_for_all();
  }

  /// Leaves each camera as it found it, since what a source holds depends on its frames' size.
  void run_cycle() {
    set_events("opened,disconnected");
    for (const int width : {96, 64}) {
      disturb(0, width, 1, 2);
      disturb(1, width, 0, 3);
    }
    // Or files would come and go while the descriptors are counted.
    set_events("");
    wait_until(
        [&] { return !std::filesystem::exists(folder_) || std::filesystem::is_empty(folder_); });
  }

  long frames() const { return std::accumulate(frames_.begin(), frames_.end(), 0L); }
  long recordings() const { return recordings_; }

 private:
  void set_events(const char* kinds) const {
    for (const char* recorder : {"clips", "stills"}) pipeline_.set(recorder, "events", kinds);
  }

  static std::string name_of(int id) { return concat("camera", id); }

  /// One camera dies and returns at `width`, one freezes, and one gets a new source and id.
  void disturb(int dying, int width, int freezing, int replaced) {
    const int dead_before = outages_[dying];
    const int frozen_before = outages_[freezing];
    cameras_[dying].kill();
    cameras_[freezing].freeze();
    const int id = ids_[replaced];
    remove_source(id);
    add_source(replaced, id + kCameras);
    gst_element_sync_state_with_parent(pipeline_.element(name_of(id + kCameras).c_str()));
    wait_until([&] { return outages_[dying] > dead_before && outages_[freezing] > frozen_before; });
    cameras_[dying].start({.codec = "h264", .width = width});
    cameras_[freezing].thaw();
    wait_for_all();
  }

  void add_source(int place, int id) {
    const std::string description =
        concat("cudaurisrc name=", name_of(id), " uri=", cameras_[place].uri(),
               " latency=50 stall-timeout=2000000000 reconnect-interval=200000000 protocols=",
               place % 2 == 0 ? "tcp" : "udp");
    GstElement* source = gst_parse_launch(description.c_str(), nullptr);
    g_object_set_data(G_OBJECT(source), "outages", &outages_[place]);
    gst_bin_add(GST_BIN(pipeline_.get()), source);
    require(
        gst_element_link_pads(source, "src", pipeline_.element("b"), concat("sink_", id).c_str()),
        "cannot link source ", id);
    ids_[place] = id;
  }

  void remove_source(int id) {
    GstElement* source = pipeline_.element(name_of(id).c_str());
    gst_element_release_request_pad(pipeline_.element("b"),
                                    pipeline_.pad("b", concat("sink_", id).c_str()).get());
    gst_element_set_state(source, GST_STATE_NULL);
    gst_bin_remove(GST_BIN(pipeline_.get()), source);
  }

  /// More frames than can have been on their way.
  void wait_for_all() {
    std::array<long, kCameras> before{};
    std::ranges::copy(frames_, before.begin());
    for (int place = 0; place < kCameras; ++place)
      wait_until([&] { return frames_[place] > before[place] + 10; });
  }

  void wait_until(const std::function<bool()>& is_done) const {
    const Clock::time_point deadline = Clock::now() + 60s;
    for (; !is_done(); std::this_thread::sleep_for(20ms))
      require(Clock::now() < deadline, "the pipeline is stuck");
  }

  static GstBusSyncReply note_message(GstBus* /*bus*/, GstMessage* message, gpointer self) {
    const Ref owned(message);
    const GstStructure* fields = gst_message_get_structure(message);
    const char* path = fields != nullptr ? gst_structure_get_string(fields, "path") : nullptr;
    if (path != nullptr) {
      EXPECT_STREQ(gst_structure_get_string(fields, "reason"), nullptr);
      std::filesystem::remove(path);
      ++static_cast<Site*>(self)->recordings_;
    } else if (message->type == GST_MESSAGE_ERROR) {
      ADD_FAILURE() << gst::take_string(gst_structure_to_string(fields));
    } else if (gst_message_has_name(message, "cudatensor-event") &&
               g_str_equal(gst_structure_get_string(fields, "event"), "disconnected")) {
      ++*static_cast<std::atomic<int>*>(g_object_get_data(G_OBJECT(message->src), "outages"));
    }
    return GST_BUS_DROP;
  }

  static GstPadProbeReturn note_results(GstPad* /*pad*/, GstPadProbeInfo* info, gpointer self) {
    const Buffer batch = Buffer::share(GST_PAD_PROBE_INFO_BUFFER(info));
    const std::vector<double> means = values_of(batch, "stats.mean");
    const std::vector<double> sorted = values_of(batch, "argsort.values");
    int row = 0;
    for (const gst::Slot& slot : *attached(batch, "argsort.values").slots) {
      const auto own = [&](const std::vector<double>& all) { return all.begin() + 3L * row; };
      EXPECT_TRUE(std::is_sorted(own(sorted), own(sorted) + 3) &&
                  std::is_permutation(own(sorted), own(sorted) + 3, own(means)));
      ++static_cast<Site*>(self)->frames_[slot.source % kCameras];
      ++row;
    }
    return GST_PAD_PROBE_OK;
  }

  const std::string folder_;
  std::array<Camera, kCameras> cameras_;
  std::array<int, kCameras> ids_{};  // Each is its place, modulo kCameras.
  std::array<std::atomic<long>, kCameras> frames_{};
  std::array<std::atomic<int>, kCameras> outages_{};
  std::atomic<long> recordings_ = 0;
  Pipeline pipeline_;  // Last, so that it stops first.
};

class Soak : public ElementTest {};
TEST_ON_BOTH_BACKENDS(Soak);

TEST_P(Soak, MemoryThreadsAndDescriptorsStayFlatWhileCamerasComeAndGo) {
  SKIP_WITHOUT_ELEMENT("openh264enc");
  const std::chrono::seconds length(rounds("CUDATENSOR_SOAK_SECONDS", 5));
  Site site(GetParam(), temporary("recordings"));
  const Clock::time_point start = Clock::now();
  int cycles = 0;
  const auto run_until = [&](Clock::time_point end) {
    do {
      site.run_cycle();
      ++cycles;
    } while (Clock::now() < end);
    const Usage host = Usage::settled();
    const std::optional<long> device = stream().is_cuda() ? device_mib() : 0;
    std::printf(
        "%5.0f s, %3d cycles, %6ld frames, %5ld recordings: %ld threads, %ld descriptors, heap %ld "
        "KiB, "
        "resident %ld KiB, device %ld MiB\n",
        std::chrono::duration<double>(Clock::now() - start).count(), cycles, site.frames(),
        site.recordings(), host.threads, host.descriptors, host.heap_kib, host.resident_kib,
        device.value_or(-1));
    std::fflush(stdout);
    return std::pair(host, device);
  };

  // Plugins load, and pools fill.
  const auto [first, first_device] = run_until(Clock::now() + length / 10);
  const Clock::time_point end = Clock::now() + length;
  while (Clock::now() < end) {
    const auto [host, device] = run_until(std::min(end, Clock::now() + length / 10));
    EXPECT_LE(host.threads, first.threads);
    EXPECT_LE(host.descriptors, first.descriptors);
    // The driver's caches are on the heap too.
    EXPECT_LT(host.heap_kib - first.heap_kib, stream().is_cuda() ? 4096 : 1024);
    if (!kIsSanitized) {
      EXPECT_LT(host.resident_kib - first.resident_kib, 16 * 1024);
    }
    EXPECT_LE(device.value_or(0) - first_device.value_or(0), kDeviceSlackMib);
  }
  EXPECT_GT(site.recordings(), cycles);
  if (!first_device) GTEST_SKIP() << kNotListed;
}

class SoakOnGpu : public BackendTest {};
TEST_ON_CUDA(SoakOnGpu);

TEST_P(SoakOnGpu, StartsAndStopsLeaveNoDeviceMemory) {
  const auto after_rounds = [&](int count) {
    for (int round = 0; round < count; ++round) {
      Pipeline pipeline(
          "videotestsrc ! cudabatch batch-size=2 ! cudaresize ! cudatensorstats motion=true"
          " ! cudaargsort tensor=stats.mean ! appsink name=out sync=false max-buffers=1",
          GetParam());
      EXPECT_EQ(values_of(pipeline.play().pull(), "argsort.indices").size(), 6);
    }
    return device_mib();
  };
  const std::optional<long> before = after_rounds(20);
  if (!before) GTEST_SKIP() << kNotListed;
  const long after = after_rounds(200).value();
  EXPECT_LE(after - *before, kDeviceSlackMib);
  std::printf("200 starts and stops: device %ld to %ld MiB\n", *before, after);
}

}  // namespace
}  // namespace cudatensor::test
