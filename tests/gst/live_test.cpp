// cudabatch with live sources, which the tests push into by hand, on GStreamer's test clock.
#include <gst/check/gsttestclock.h>

#include <cmath>
#include <future>
#include <random>
#include <thread>

#include "tests/gst/pipeline.hpp"

namespace cudatensor::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

const std::string kCaps = video_caps("GRAY8", 8, 8);

// A live source on one of cudabatch's pads. Its calls return when cudabatch has taken the frame.
class Camera {
 public:
  Camera(const Pipeline& pipeline, int id, bool is_live = true)
      : batch_(pipeline.element("b")),
        sink_(gst_element_request_pad_simple(batch_, concat("sink_", id).c_str())),
        source_(gst::take_floating(gst_pad_new("src", GST_PAD_SRC))) {
    gst_pad_set_element_private(source_.get(), GINT_TO_POINTER(is_live));
    gst_pad_set_query_function(
        source_.get(), [](GstPad* pad, GstObject*, GstQuery* query) -> gboolean {
          if (GST_QUERY_TYPE(query) != GST_QUERY_LATENCY) return FALSE;
          gst_query_set_latency(query, GPOINTER_TO_INT(gst_pad_get_element_private(pad)),
                                10 * GST_MSECOND, 20 * GST_MSECOND);
          return TRUE;
        });
    gst_pad_set_active(source_.get(), TRUE);
    gst_pad_link_full(source_.get(), sink_.get(), GST_PAD_LINK_CHECK_NOTHING);
  }

  /// A negative time is none.
  GstFlowReturn send(int milliseconds, int level = 0) {
    if (!std::exchange(has_started_, true)) {
      GstSegment segment;
      gst_segment_init(&segment, GST_FORMAT_TIME);
      gst_pad_push_event(source_.get(), gst_event_new_stream_start("camera"));
      gst_pad_push_event(source_.get(),
                         gst_event_new_caps(Ref(gst_caps_from_string(kCaps.c_str())).get()));
      gst_pad_push_event(source_.get(), gst_event_new_segment(&segment));
    }
    Buffer frame = flat_frame(kCaps, {level});
    return gst_pad_push(source_.get(),
                        (milliseconds < 0 ? frame : at(milliseconds, frame)).release());
  }

  void end() { gst_pad_push_event(source_.get(), gst_event_new_eos()); }
  void release() { gst_element_release_request_pad(batch_, sink_.get()); }
  GstPad* pad() const { return sink_.get(); }

 private:
  GstElement* batch_;
  Ref<GstPad> sink_;
  Ref<GstPad> source_;
  bool has_started_ = false;
};

// Holds each buffer on a pad up until it is let through, as a slow model does.
class Turnstile {
 public:
  explicit Turnstile(const Ref<GstPad>& pad) {
    const auto wait = [](GstPad*, GstPadProbeInfo*, gpointer self) {
      auto& state = **static_cast<std::shared_ptr<State>*>(self);
      std::unique_lock lock(state.mutex);
      ++state.arrived;
      state.changed.notify_all();
      state.changed.wait(lock, [&] { return state.allowed >= state.arrived; });
      return GST_PAD_PROBE_OK;
    };
    gst_pad_add_probe(pad.get(), GST_PAD_PROBE_TYPE_BUFFER, wait, new std::shared_ptr(state_),
                      [](gpointer self) { delete static_cast<std::shared_ptr<State>*>(self); });
  }
  Turnstile(const Turnstile&) = delete;
  Turnstile& operator=(const Turnstile&) = delete;
  ~Turnstile() { let_through(INT32_MAX); }

  void wait_for_one() {
    std::unique_lock lock(state_->mutex);
    require(state_->changed.wait_for(lock, 30s, [&] { return state_->arrived > state_->allowed; }),
            "no batch came");
  }

  void let_through(int count = 1) {
    const std::lock_guard lock(state_->mutex);
    state_->allowed += count;
    state_->changed.notify_all();
  }

 private:
  struct State {
    std::mutex mutex;
    std::condition_variable changed;
    int64_t arrived = 0;
    int64_t allowed = 0;
  };
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

class Live : public ElementTest {
 protected:
  void TearDown() override {
    pipeline.reset();
    ElementTest::TearDown();
  }

  void launch(const std::string& properties, int camera_count) {
    pipeline = std::make_unique<Pipeline>(
        "cudabatch name=b " + properties +
            " ! appsink name=out sync=false async=false enable-last-sample=false",
        GetParam());
    gst_pipeline_use_clock(GST_PIPELINE(pipeline->get()), clock.get());
    cameras.reserve(camera_count);
    for (int id = 0; id < camera_count; ++id) cameras.emplace_back(*pipeline, id);
    pipeline->play();
  }

  void set_time(int milliseconds) const {
    GstTestClock* test_clock = GST_TEST_CLOCK(clock.get());
    gst_test_clock_set_time(test_clock, milliseconds * GST_MSECOND);
    while (GstClockID due = gst_test_clock_process_next_clock_id(test_clock))
      gst_clock_id_unref(due);
  }

  /// Waits until someone waits for this time on the clock.
  void await_alarm(int milliseconds) const {
    eventually([&] {
      return gst_test_clock_get_next_entry_time(GST_TEST_CLOCK(clock.get())) ==
             static_cast<GstClockTime>(milliseconds) * GST_MSECOND;
    });
  }

  static void eventually(const std::function<bool()>& holds) {
    const auto deadline = std::chrono::steady_clock::now() + 30s;
    while (!holds()) {
      require(std::chrono::steady_clock::now() < deadline, "it never came to hold");
      std::this_thread::sleep_for(100us);
    }
  }

  static std::vector<gst::Slot> slots_in(const std::vector<Buffer>& batches) {
    std::vector<gst::Slot> slots;
    for (const Buffer& batch : batches) {
      for (const gst::VideoFrame& frame : gst::frames_of(batch.get())) slots.push_back(frame.slot);
    }
    return slots;
  }

  using Origins = std::vector<std::pair<int, int64_t>>;

  /// The source and frame number of each slot of the next batch.
  Origins next_batch() const {
    Origins origins;
    for (const gst::Slot& slot : slots_in({pipeline->pull()}))
      origins.emplace_back(slot.source, slot.frame);
    return origins;
  }

  std::vector<Buffer> end_all() {
    for (Camera& camera : cameras) camera.end();
    return pipeline->pull_all();
  }

  uint64_t count(int source, const char* field) const {
    g_autoptr(GstStructure) stats = nullptr;
    g_object_get(pipeline->element("b"), "stats", &stats, nullptr);
    const GValue* counts = gst_structure_get_value(stats, concat("sink_", source).c_str());
    return g_value_get_uint64(gst_structure_get_value(gst_value_get_structure(counts), field));
  }

  std::vector<std::string> events() const {
    std::vector<std::string> seen;
    for (const auto& message : pipeline->messages(GST_MESSAGE_ELEMENT)) {
      const GstStructure* fields = gst_message_get_structure(message.get());
      seen.push_back(concat(gst_structure_get_string(fields, "event"), ' ',
                            g_value_get_int(gst_structure_get_value(fields, "source"))));
    }
    return seen;
  }

  Ref<GstClock> clock{gst_test_clock_new()};
  std::unique_ptr<Pipeline> pipeline;
  std::vector<Camera> cameras;
};
TEST_ON_BOTH_BACKENDS(Live);

TEST_P(Live, ABatchLeavesWhenFullOrAtItsTimeout) {
  launch("batch-size=4", 2);
  set_time(5);
  cameras[1].send(0);
  set_time(20);
  cameras[0].send(0);
  await_alarm(38);
  set_time(37);
  cameras[1].send(1);
  await_alarm(38);
  set_time(38);
  EXPECT_THAT(next_batch(), ElementsAre(Pair(1, 0), Pair(0, 0), Pair(1, 1)));

  // One source fills a batch beyond max-queue, and no time passes.
  cameras[0].send(1);
  await_alarm(71);
  for (int i = 2; i <= 4; ++i) cameras[0].send(i);
  EXPECT_THAT(next_batch(), ElementsAre(Pair(0, 1), Pair(0, 2), Pair(0, 3), Pair(0, 4)));
  cameras[1].send(9);
  EXPECT_EQ(slots_in(end_all()).size(), 1);
}

TEST_P(Live, ASilentOrStalledSourceCostsTheOthersNothing) {
  launch("stall-timeout=500000000", 4);
  Origins seen;
  for (int tick = 0; tick < 60; ++tick) {
    for (int id = 0; id < (tick < 10 || tick >= 40 ? 3 : 2); ++id) cameras[id].send(33 * tick);
    eventually([&] { return set_time(33 * (tick + 1)), tick != 39 || events().size() == 2; });
    auto pulled = std::async(std::launch::async, [&] { return next_batch(); });
    eventually([&] {
      return set_time(33 * (tick + 1)), pulled.wait_for(0s) == std::future_status::ready;
    });
    for (const auto& origin : pulled.get()) seen.push_back(origin);
  }
  const auto from = [&](int id) {
    return std::count_if(seen.begin(), seen.end(), [&](auto origin) { return origin.first == id; });
  };
  EXPECT_THAT((std::vector{from(0), from(1), from(2), from(3)}), ElementsAre(60, 60, 30, 0));
  EXPECT_THAT(events(), ElementsAre("stalled 3", "stalled 2", "resumed 2"));
}

TEST_P(Live, SourcesOfDifferentRatesRepeatAndLoseNothing) {
  launch("max-queue=400", 2);
  for (int tick = 0; tick < 300; ++tick) {
    set_time(tick * 100 / 3);
    cameras[0].send(tick * 100 / 3);
    if (tick % 6 == 0) cameras[1].send(tick * 100 / 3);
  }
  int64_t next[2] = {};
  for (const gst::Slot& slot : slots_in(end_all())) ASSERT_EQ(slot.frame, next[slot.source]++);
  EXPECT_THAT(next, ElementsAre(300, 50));
}

TEST_P(Live, TheLatencyIncludesTheTimeout) {
  launch("timeout=50000000", 1);
  const Ref unlinked(gst_element_request_pad_simple(pipeline->element("b"), "sink_%u"));
  const Ref query(gst_query_new_latency());
  ASSERT_TRUE(gst_pad_query(pipeline->pad("b", "src").get(), query.get()));
  gboolean is_live = FALSE;
  GstClockTime least = 0;
  GstClockTime most = 0;
  gst_query_parse_latency(query.get(), &is_live, &least, &most);
  EXPECT_TRUE(is_live);
  EXPECT_EQ(least, 60 * GST_MSECOND);
  EXPECT_EQ(most, GST_CLOCK_TIME_NONE);
}

TEST_P(Live, SlotsKeepOddTimestampsAndBatchesNeverGoBack) {
  launch("batch-size=1", 1);
  std::vector<GstClockTime> batch_times;
  for (const int time : {0, 33, 66, 50, -1, 100}) {
    cameras[0].send(time);
    const Buffer batch = pipeline->pull();
    EXPECT_EQ(slots_in({batch}).at(0).pts,
              time < 0 ? std::nullopt : std::optional(time * GST_MSECOND));
    batch_times.push_back(GST_BUFFER_PTS(batch.get()) / GST_MSECOND);
  }
  EXPECT_THAT(batch_times, ElementsAre(0, 33, 66, 66, 66, 100));
}

TEST_P(Live, ASlowConsumerGetsTheNewestFramesAndDropsAreCounted) {
  launch("batch-size=1", 1);
  Turnstile model(pipeline->pad("b", "src"));
  cameras[0].send(0);
  model.wait_for_one();
  for (int i = 1; i <= 1000; ++i) ASSERT_EQ(cameras[0].send(i), GST_FLOW_OK);
  model.let_through(3);
  const auto slots = slots_in(end_all());
  ASSERT_EQ(slots.size(), 3);
  EXPECT_THAT((std::vector{slots[1].frame, slots[2].frame}), ElementsAre(999, 1000));
  EXPECT_TRUE(slots[1].discont && !slots[2].discont);
  EXPECT_EQ(count(0, "received"), 1001);
  EXPECT_EQ(count(0, "dropped"), 998);
}

TEST_P(Live, UnderOverloadEverySourceIsServedAlike) {
  launch("batch-size=3", 16);
  Turnstile model(pipeline->pad("b", "src"));
  std::vector<int> served(16);
  for (int round = 0; round < 32; ++round) {
    for (Camera& camera : cameras) camera.send(round);
    model.wait_for_one();
    model.let_through();
    for (const auto& [source, frame] : next_batch()) ++served[source];
    model.wait_for_one();
  }
  EXPECT_THAT(served, testing::Each(6));
}

TEST_P(Live, AFileAmongCamerasWaitsAndLosesNothing) {
  launch("batch-size=2", 1);
  cameras[0].send(0);
  Camera file(*pipeline, 5, /*is_live=*/false);
  for (int i = 0; i < 101; ++i) file.send(i);
  file.end();
  EXPECT_EQ(slots_in(end_all()).size(), 102);
}

TEST_P(Live, ACameraThatIsDownFromTheStartHoldsNoFileUp) {
  launch("batch-size=1", 1);
  Camera file(*pipeline, 5, /*is_live=*/false);
  file.send(0);
  EXPECT_THAT(next_batch(), ElementsAre(Pair(5, 0)));
}

TEST_P(Live, MaxRateThinsEachSource) {
  launch("max-rate=5 max-queue=100", 2);
  g_object_set(cameras[1].pad(), "max-rate", 12.0, nullptr);
  for (int tick = 0; tick < 90; ++tick) {
    for (Camera& camera : cameras) camera.send(tick * 100 / 3);
  }
  std::vector<int64_t> frames[2];
  for (const gst::Slot& slot : slots_in(end_all())) frames[slot.source].push_back(slot.frame);
  ASSERT_EQ(frames[0].size(), 15);
  EXPECT_EQ(frames[0].back(), 84);
  EXPECT_EQ(frames[1].size(), 36);
  EXPECT_EQ(count(0, "dropped"), 75);
}

TEST_P(Live, EveryResultMatchesItsSource) {
  launch(
      "batch-size=8 max-queue=100 ! cudaresize width=4 height=4 dtype=uint8 color=gray ! "
      "cudatensorstats",
      25);
  {
    std::vector<std::jthread> threads;
    threads.reserve(25);
    for (int id = 0; id < 25; ++id) {
      threads.emplace_back([&, id] {
        std::mt19937 random(id);
        for (int i = 0; i < 20; ++i) {
          std::this_thread::sleep_for(1us * (random() % 3000));
          cameras[id].send(i, 10 * id);
        }
      });
    }
  }
  int results = 0;
  for (const Buffer& batch : end_all()) {
    const std::vector<gst::Slot>& slots = *attached(batch, "stats.mean").slots;
    for (size_t i = 0; i < slots.size(); ++i, ++results)
      ASSERT_EQ(values_of(batch, "stats.mean")[i], 10 * slots[i].source);
  }
  EXPECT_EQ(results, 500);
}

TEST_P(Live, PadsComeAndGoWhilePlayingAndAReturningIdHasNoHistory) {
  launch("batch-size=1 ! cudaresize width=4 height=4 color=gray ! cudatensorstats motion=true", 1);
  cameras[0].send(0);
  pipeline->pull();
  for (int round = 0; round < 1000; ++round) {
    const bool is_blocked = round % 10 == 0;
    Camera visitor(*pipeline, 1 + round % 3, /*is_live=*/!is_blocked);
    if (is_blocked) {
      Turnstile model(pipeline->pad("b", "src"));
      auto flood = std::async(std::launch::async, [&] {
        while (visitor.send(round) == GST_FLOW_OK) continue;
      });
      // One is held up downstream, two are queued, and the fourth waits.
      eventually([&] { return count(1 + round % 3, "received") == 4; });
      visitor.release();
      flood.get();
      model.let_through(3);
      for (int i = 0; i < 3; ++i)
        ASSERT_EQ(std::isnan(values_of(pipeline->pull(), "stats.changed")[0]), i == 0);
      continue;
    }
    for (int i = 0; i < round % 4; ++i) {
      visitor.send(round, round % 256);
      ASSERT_EQ(std::isnan(values_of(pipeline->pull(), "stats.changed")[0]), i == 0) << round;
    }
    visitor.release();
  }
  EXPECT_TRUE(end_all().empty());
}

TEST_P(Live, AConsumerThatHoldsEveryBufferGetsAWarningAndTheCameraGoesOn) {
  launch("batch-size=1 ! cudaresize max-memory=1", 1);
  int sent = 0;
  eventually(
      [&] { return cameras[0].send(sent++), !pipeline->messages(GST_MESSAGE_WARNING).empty(); });
  EXPECT_THAT(pipeline->wait_for(GST_MESSAGE_WARNING), HasSubstr("output pool is full"));
  // Two are held, one waits for memory and two are queued.
  EXPECT_EQ(count(0, "dropped"), sent - 5);
  pipeline->stop();
  EXPECT_EQ(GST_STATE(pipeline->get()), GST_STATE_NULL);
}

TEST_P(Live, NamesABadProperty) {
  EXPECT_THAT(error_of("cudabatch max-queue=0", kCaps, flat_frame(kCaps, {})),
              HasSubstr("max-queue is 0"));
  EXPECT_THAT(error_of("cudabatch max-rate=-1", kCaps, flat_frame(kCaps, {})),
              HasSubstr("max-rate is -1"));
}

}  // namespace
}  // namespace cudatensor::test
