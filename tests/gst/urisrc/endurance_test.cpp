// CUDATENSOR_OUTAGES and CUDATENSOR_STOPS say how many rounds these run.
#include <random>
#include <thread>

#include "tests/gst/urisrc/fixture.hpp"
#include "tests/gst/urisrc/frame_number.hpp"
#include "tests/gst/urisrc/usage.hpp"

namespace cudatensor::test {
namespace {

double in_ms(Clock::duration time) {
  return std::chrono::duration<double, std::milli>(time).count();
}

/// Follows the numbers that are painted into the frames of each source of a batch.
class Tally {
 public:
  struct Source {
    int frames = 0;
    int gaps = 0;
    int next = 0;
  };

  void follow(GstPad* batches) {
    const auto count = [](GstPad*, GstPadProbeInfo* info, gpointer self) {
      for (const gst::VideoFrame& frame : gst::frames_of(GST_PAD_PROBE_INFO_BUFFER(info)))
        static_cast<Tally*>(self)->add(frame);
      return GST_PAD_PROBE_OK;
    };
    gst_pad_add_probe(batches, GST_PAD_PROBE_TYPE_BUFFER, count, this, nullptr);
  }

  Source of(int id) {
    const std::lock_guard lock(mutex_);
    return sources_.at(id);
  }

 private:
  void add(const gst::VideoFrame& frame) {
    const int number = frame_of_level(*gst::MappedFrame(frame, GST_MAP_READ).data(0));
    const std::lock_guard lock(mutex_);
    Source& source = sources_.at(frame.slot.source);
    if (source.frames++ > 0 && number != source.next) ++source.gaps;
    source.next = (number + 1) % kFrameNumbers;
  }

  std::mutex mutex_;
  std::array<Source, 4> sources_;
};

TEST(FourCameras, OneDiesAgainAndAgainAndTheOthersLoseNothing) {
  constexpr std::chrono::nanoseconds kStallTimeout = 2s;
  constexpr std::chrono::nanoseconds kReconnectInterval = 200ms;
  constexpr auto kLatency = 50ms;
  constexpr auto kKeyFrameInterval = 250ms;
  const Footage footage{.codec = "vp8", .key_interval = 5};

  std::array<Camera, 4> cameras;
  std::string rest = "b.sink_0 cudabatch name=b ! fakesink";
  for (Camera& camera : cameras) camera.start(footage);
  for (int id = 1; id < 4; ++id) {
    rest += concat(" cudaurisrc name=steady", id,
                   " protocols=tcp stall-timeout=50000000000 uri=", cameras[id].uri(), " ! b.sink_",
                   id);
  }
  Tally tally;
  Viewer viewer(concat("uri=", cameras[0].uri(), " protocols=tcp latency=", kLatency.count(),
                       " stall-timeout=", kStallTimeout.count(),
                       " reconnect-interval=", kReconnectInterval.count()),
                rest);
  tally.follow(viewer->pad("b", "src").get());
  viewer->play();
  const auto wait_for_batches = [&](int id) {
    const int before = tally.of(id).frames;
    viewer.wait_until([&] { return tally.of(id).frames > before + 2; });
  };
  for (int id = 0; id < 4; ++id) wait_for_batches(id);
  viewer.wait_for_event("connected");

  std::vector<std::string> expected = viewer.events();
  Clock::duration slowest{};
  const auto outage = [&](const auto& take_down, const auto& bring_back) {
    take_down();
    viewer.wait_for_event("disconnected");
    for (int id = 1; id < 4; ++id) wait_for_batches(id);
    bring_back();
    const Clock::time_point back = Clock::now();
    viewer.wait_for_event("connected");
    slowest = std::max(slowest, Clock::now() - back);
    wait_for_batches(0);
    expected.insert(expected.end(), {"disconnected", "connected"});
  };
  Camera& victim = cameras[0];
  const auto restart = [&] {
    victim.kill();
    victim.start(footage);
  };
  const int count = rounds("CUDATENSOR_OUTAGES", 1);
  for (int round = 0; round < count; ++round) {
    outage([&] { victim.kill(); }, restart);
    outage([&] { victim.freeze(); }, [&] { victim.thaw(); });
    outage([&] { victim.freeze(); }, restart);
  }

  const double limit = in_ms(kStallTimeout + kReconnectInterval + kLatency + kKeyFrameInterval);
  EXPECT_LE(in_ms(slowest), limit);
  EXPECT_EQ(viewer.events(), expected);
  std::printf("%d outages; the slowest return took %.0f ms of %.0f\n", 3 * count, in_ms(slowest),
              limit);
  for (int id = 1; id < 4; ++id) {
    const Tally::Source source = tally.of(id);
    EXPECT_EQ(source.gaps, 0);
    EXPECT_THAT(viewer.events("event", concat("steady", id).c_str()),
                testing::ElementsAre("connected"));
    std::printf("camera %d: %d frames, %d gaps\n", id, source.frames, source.gaps);
  }
}

// The parameter is the transport.
class Stopping : public testing::TestWithParam<std::string> {
 protected:
  enum Moment { connecting, first_frame, retrying, frozen_before, frozen_streaming, kMoments };

  void SetUp() override { camera_.start({.codec = "vp8"}); }

  /// Returns how long the way to NULL took.
  Clock::duration stop_at(Moment moment) {
    Viewer viewer(concat("uri=", (moment == retrying ? absent_ : camera_).uri(),
                         " latency=20 reconnect-interval=2000000 protocols=", GetParam()));
    if (moment == frozen_before) camera_.freeze();
    viewer->play();
    if (moment == first_frame || moment == frozen_streaming) viewer.wait_for_more_frames(1);
    if (moment == frozen_streaming) camera_.freeze();
    // Connecting takes about this long, so those stops also fall on the pads' being added.
    const int span = moment == connecting ? 120'000 : moment == first_frame ? 2'000 : 30'000;
    std::this_thread::sleep_for(std::chrono::microseconds(random_() % span));

    const Clock::time_point start = Clock::now();
    EXPECT_EQ(gst_element_set_state(viewer->get(), GST_STATE_NULL), GST_STATE_CHANGE_SUCCESS);
    const Clock::duration taken = Clock::now() - start;
    EXPECT_THAT(viewer->messages(GST_MESSAGE_ERROR), testing::IsEmpty());
    camera_.thaw();
    return taken;
  }

  Camera camera_;
  Camera absent_;
  std::mt19937 random_{1};
};
CUDATENSOR_TEST_ON(Stopping, "tcp", "udp");

TEST_P(Stopping, AtAnyMomentNeitherHangsNorLeaks) {
  const auto run = [&](int count) {
    Clock::duration slowest{};
    for (int round = 0; round < count; ++round)
      slowest = std::max(slowest, stop_at(Moment(round % kMoments)));
    return slowest;
  };
  run(2 * kMoments);  // Plugins load, and caches fill.
  const Usage before = Usage::settled();
  const int criticals = tolerate_upstream_critical();
  const int count = rounds("CUDATENSOR_STOPS", 20);
  const Clock::duration slowest = run(count);
  const Usage after = Usage::settled();

  EXPECT_LT(in_ms(slowest), 10'000) << "it waited for one of rtspsrc's timeouts";
  EXPECT_LE(after.threads, before.threads);
  EXPECT_LE(after.descriptors, before.descriptors);
  EXPECT_LT(after.heap_kib - before.heap_kib, 1024);
  std::printf(
      "%s: %d stops, the slowest %.0f ms; threads %ld to %ld, descriptors %ld to %ld, "
      "heap %ld to %ld KiB; %d of upstream's criticals\n",
      gst::take_string(gst_version_string()).c_str(), count, in_ms(slowest), before.threads,
      after.threads, before.descriptors, after.descriptors, before.heap_kib, after.heap_kib,
      tolerate_upstream_critical() - criticals);
}

}  // namespace
}  // namespace cudatensor::test
