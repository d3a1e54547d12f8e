// Four threads make random calls for CUDATENSOR_SOAK_SECONDS, on one pipeline after another.
#include <gst/app/app.h>

#include <atomic>
#include <future>
#include <random>

#include "tests/gst/urisrc/batcher.hpp"
#include "tests/gst/urisrc/usage.hpp"

namespace cudatensor::test {
namespace {

/// One pipeline from its start to its close. No call touches its source 0.
class RandomCaller {
 public:
  static constexpr int kThreads = 4;

  /// Of `uris`, only those with "bad" in them may fail.
  RandomCaller(const std::string& backend, const std::string& untouched,
               std::vector<std::string> uris)
      : uris_(std::move(uris)),
        batcher_("batch-size=4 keep-open=true", backend,
                 "cudaresize name=resize width=16 height=16"
                 " ! appsink name=out sync=false max-buffers=2"),
        sink_(GST_APP_SINK(batcher_->element("out"))) {
    batcher_.add(untouched);
    batcher_->play();
  }

  /// Each thread makes up to `calls`. Only in the last tenth may one end or close the pipeline.
  void run(unsigned seed, int calls, Clock::time_point deadline) {
    const auto work = [&](unsigned own_seed) {
      std::mt19937 random(own_seed);
      for (int left = calls; left > 0 && Clock::now() < deadline; --left, ++calls_)
        call(random, left <= calls / 10 ? left : 0);
    };
    std::array<std::future<void>, kThreads> threads;
    for (int i = 0; i < kThreads; ++i)
      threads[i] = std::async(std::launch::async, work, seed * kThreads + i);
    for (std::future<void>& thread : threads) {
      // A thread that hangs cannot be joined.
      if (thread.wait_until(deadline + 60s) == std::future_status::timeout)
        g_error("a call hangs, with seed %u", seed);
      thread.get();
    }
    if (!is_closed_) drain();
    check();
  }

  long calls() const { return calls_; }
  long untouched_frames() const { return untouched_frames_; }

 private:
  static constexpr int kIds = 8;

  void call(std::mt19937& random, int last_calls_left) {
    if (last_calls_left > 0 && random() % (kThreads * last_calls_left) == 0)
      return random() % 2 == 0 ? end() : close();
    const int id = 1 + static_cast<int>(random() % kIds);
    switch (random() % 8) {
      case 0:
      case 1: return add(uris_[random() % uris_.size()], id);
      case 2: return remove(id);
      case 3: return set(random(), id);
      case 4: return get();
      default:
        for (unsigned count = random() % 4; count < 4; ++count) pull();
    }
  }

  void add(const std::string& uri, int id) try {
    gstcudatensor::add_source(batcher_.batch(), uri, nullptr, id);
  } catch (const gstcudatensor::Error& error) {
    if (is_ending_ && std::string_view(error.what()).find("has ended") != std::string::npos) return;
    EXPECT_EQ(error.what(), concat("there is already a source ", id));
  }

  void remove(int id) try { batcher_.remove(id); } catch (const gstcudatensor::Error& error) {
    EXPECT_EQ(error.what(), concat("there is no source ", id));
  }

  void set(unsigned choice, int id) {
    const unsigned value = 1 + choice / 4 % 8;
    switch (choice % 4) {
      case 0: return batcher_->set("b", "max-queue", concat(value));
      case 1: return batcher_->set("b", "timeout", concat(value * GST_MSECOND));
      case 2: return batcher_->set("resize", "keep-ratio", value % 2 == 0 ? "true" : "false");
      default:
        if (const Ref<GstPad> pad = batcher_->pad("b", concat("sink_", id).c_str()))
          g_object_set(pad.get(), "max-rate", 5.0 * value, nullptr);
    }
  }

  guint64 count_of_untouched(const char* field) const {
    g_autoptr(GstStructure) stats = nullptr;
    g_autoptr(GstStructure) counts = nullptr;
    guint64 count = 0;
    g_object_get(batcher_.batch(), "stats", &stats, nullptr);
    require(gst_structure_get(stats, "sink_0", GST_TYPE_STRUCTURE, &counts, nullptr) &&
                gst_structure_get_uint64(counts, field, &count),
            "the stats lack source 0");
    return count;
  }

  void get() const { EXPECT_EQ(count_of_untouched("dropped"), 0); }

  void pull() {
    const std::lock_guard in_order(pulling_);
    const Ref sample(gst_app_sink_try_pull_sample(sink_, 2 * GST_MSECOND));
    if (!sample) return;
    const auto images = gstcudatensor::Tensor::find(sample.get());
    for (const gstcudatensor::Slot& slot : images.slots()) {
      if (slot.source != 0) continue;
      EXPECT_EQ(slot.pts, untouched_frames_++ * kClipFrameTime);
    }
  }

  void end() {
    is_ending_ = true;
    batcher_.end();
  }

  void close() {
    is_closed_ = true;
    gst_element_set_state(batcher_->get(), GST_STATE_NULL);
  }

  void drain() {
    end();
    wait_for("the last batch", [&] {
      pull();
      return !batcher_->messages(GST_MESSAGE_EOS).empty();
    });
    EXPECT_EQ(untouched_frames_, count_of_untouched("received"));
  }

  void check() {
    for (const Batcher::Failure& failure : batcher_.failures()) {
      EXPECT_GT(failure.source, 0) << failure.text;
      EXPECT_THAT(failure.text, testing::HasSubstr("bad"));
    }
  }

  const std::vector<std::string> uris_;
  Batcher batcher_;
  GstAppSink* const sink_;
  std::atomic<long> calls_ = 0;
  std::atomic<bool> is_ending_ = false;
  std::atomic<bool> is_closed_ = false;
  std::mutex pulling_;
  long untouched_frames_ = 0;
};

class RandomCalls : public ClipTest {};
TEST_ON_BOTH_BACKENDS(RandomCalls);

TEST_P(RandomCalls, FromFourThreadsCostNoOtherSourceAndLeaveNothingBehind) {
  const int seconds = rounds("CUDATENSOR_SOAK_SECONDS", 2);
  Camera camera;
  camera.start();
  write_file(temporary("bad.mp4"), std::string(5000, '\1'));
  const std::string untouched = small_clip("long.mkv", std::min(1000 * seconds, 50'000));
  const std::vector<std::string> uris{small_clip("short.mkv", 3), small_clip("longer.mkv", 100),
                                      temporary("bad.mp4"),       temporary("bad and absent.mp4"),
                                      "bad://127.0.0.1/video",    camera.uri()};

  const Clock::time_point start = Clock::now();
  unsigned seed = 0;
  long calls = 0;
  long frames = 0;
  const auto run_for = [&](Clock::duration time) {
    for (const auto end = Clock::now() + time; Clock::now() < end && !HasFailure(); ++seed) {
      SCOPED_TRACE(concat("seed ", seed));
      RandomCaller caller(GetParam(), untouched, uris);
      caller.run(seed, 10 << seed % 10, end);
      calls += caller.calls();
      frames += caller.untouched_frames();
    }
    const Usage usage = Usage::settled();
    std::printf(
        "%5.0f s, %4u pipelines, %7ld calls, %7ld untouched frames: %ld threads, "
        "%ld descriptors, heap %ld KiB, resident %ld KiB\n",
        std::chrono::duration<double>(Clock::now() - start).count(), seed, calls, frames,
        usage.threads, usage.descriptors, usage.heap_kib, usage.resident_kib);
    std::fflush(stdout);
    return usage;
  };

  // Plugins load, and start the threads that they keep.
  {
    Batcher batcher("", GetParam(), "cudaresize width=16 height=16 ! fakesink sync=false");
    const int id = batcher.add(camera.uri());
    batcher->play();
    batcher.wait_for_frames(id, 1);
  }
  const int parts = std::clamp(seconds / 10, 1, 10);
  const Usage first = run_for(seconds * 100ms);
  for (int part = 0; part < parts; ++part) {
    const Usage usage = run_for(seconds * 1000ms / parts);
    EXPECT_LE(usage.threads, first.threads);
    EXPECT_LE(usage.descriptors, first.descriptors);
  }
  EXPECT_GT(frames, 0);
}

}  // namespace
}  // namespace cudatensor::test
