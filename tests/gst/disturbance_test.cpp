// Seeks, flushes, pauses, new caps, new branches and new settings, in a seeded order and at seeded
// moments, while every buffer that arrives is checked. CUDATENSOR_TEST_SEEDS runs more of them.
#include <atomic>
#include <random>
#include <thread>

#include "tensor/npy.hpp"
#include "tests/gst/pipeline.hpp"

namespace cudatensor::test {
namespace {

using namespace std::chrono_literals;
using testing::Each;
using testing::ElementsAre;
using Choices = std::vector<std::string>;

constexpr int kSources = 2;

// Source 0 is white and source 1 is black, whatever their format.
double level_of(int source) { return source == 0 ? 255 : 0; }

// No sink prerolls: behind a tee, one would wait for ever if it paused with its own queue empty and
// another full.
std::string description(bool is_live, const std::string& gallery, const std::string& file) {
  const char* queue = " ! queue max-size-buffers=2 ! ";
  std::string text = concat(
      "cudabatch name=batch timeout=1000000",
      " ! cudaresize name=resize width=8 height=8 scale=1 pad-value=114 output=attach",
      " ! cudatensorstats name=stats ! cudamatch name=match tensor=stats.mean gallery=", gallery,
      " ! cudaargsort name=sort tensor=stats.mean ! cudatensorgate name=gate tensor=stats.mean",
      " ! tee name=tee", queue, "fakesink name=results async=false", " tee.", queue,
      "cudatensorsink async=false tensors=argsort.indices location=", file, " tee.", queue,
      "cudaunbatch name=unbatch");
  for (int source = 0; source < kSources; ++source) {
    text += concat(" videotestsrc is-live=", is_live, " pattern=", source == 0 ? "white" : "black",
                   " ! capsfilter caps-change-mode=delayed name=caps", source,
                   " caps=video/x-raw,format=I420,width=16,height=12,framerate=500/1", queue,
                   "batch.sink_", source);
    text += concat(" unbatch.src_", source, queue,
                   "cudaresize output=video width=4 height=4 name=video", source,
                   " ! video/x-raw,format=RGB ! fakesink async=false name=frames", source);
  }
  return text;
}

/// Checks what passes a pad, and counts the buffers.
class Checkpoint {
 public:
  Checkpoint(const Ref<GstPad>& pad, std::function<void(const Buffer&)> check)
      : check_(std::move(check)) {
    const auto probe = [](GstPad*, GstPadProbeInfo* info, gpointer data) {
      auto& self = *static_cast<Checkpoint*>(data);
      self.check_(Buffer::share(GST_BUFFER(info->data)));
      ++self.count;
      return GST_PAD_PROBE_OK;
    };
    gst_pad_add_probe(pad.get(), GST_PAD_PROBE_TYPE_BUFFER, probe, this, nullptr);
  }

  std::atomic<int> count = 0;

 private:
  std::function<void(const Buffer&)> check_;
};

void check_results(const Buffer& batch) {
  const auto frames = gst::frames_of(batch.get());
  const std::vector<gst::Slot>& slots = *attached(batch, "argsort.indices").slots;
  const std::vector<double> means = values_of(batch, "stats.mean");
  ASSERT_EQ(slots.size(), frames.size());
  for (size_t i = 0; i < slots.size(); ++i) {
    EXPECT_EQ(slots[i].source, frames[i].slot.source);
    EXPECT_EQ(slots[i].size, frames[i].format->size());
    EXPECT_THAT(
        std::span(means).subspan(3 * i, 3),
        testing::Pointwise(testing::DoubleNear(0.01), std::vector(3, level_of(slots[i].source))));
  }
}

void check_frame(const Buffer& frame, int source) {
  EXPECT_THAT(items_of<uint8_t>(frame), Each(level_of(source)));
  EXPECT_THAT(*attached(frame, "stats.mean").slots,
              ElementsAre(testing::Field(&gst::Slot::source, source)));
}

class Disturber {
 public:
  Disturber(unsigned seed, bool is_live, const std::string& description, const std::string& backend)
      : random_(seed), is_live_(is_live), pipeline_(description, backend) {
    checkpoints_.push_back(
        std::make_unique<Checkpoint>(pipeline_.pad("results", "sink"), check_results));
    for (int source = 0; source < kSources; ++source) {
      checkpoints_.push_back(std::make_unique<Checkpoint>(
          pipeline_.pad(concat("frames", source).c_str(), "sink"),
          [source](const Buffer& frame) { check_frame(frame, source); }));
    }
    pipeline_.play();
  }

  ~Disturber() {
    pipeline_.stop();
    if (branch_) remove_branch();
  }

  void disturb() {
    std::this_thread::sleep_for(std::chrono::microseconds(below(2) * below(1000)));
    switch (below(8)) {
      case 0: return is_live_ ? flush_a_source() : seek();
      case 1: return flush_a_source();
      case 2: return pause();
      case 3: return change_caps();
      case 4: return branch_ ? remove_branch() : add_branch();
      default: return change_a_property();
    }
  }

  void expect_flow_everywhere() {
    const auto deadline = std::chrono::steady_clock::now() + 30s;
    for (const auto& checkpoint : checkpoints_) {
      for (const int before = checkpoint->count; checkpoint->count < before + 3;) {
        for (const auto& error : pipeline_.messages(GST_MESSAGE_ERROR))
          FAIL() << gst::take_string(
              gst_structure_to_string(gst_message_get_structure(error.get())));
        ASSERT_TRUE(std::chrono::steady_clock::now() < deadline) << "the pipeline is stuck";
        std::this_thread::sleep_for(200us);
      }
    }
  }

  void end() {
    gst_element_send_event(pipeline_.get(), gst_event_new_eos());
    pipeline_.wait_for_end();
  }

 private:
  size_t below(size_t bound) { return random_() % bound; }
  std::string one_of(const Choices& choices) { return choices[below(choices.size())]; }

  void seek() {
    EXPECT_TRUE(gst_element_seek_simple(pipeline_.element("results"), GST_FORMAT_TIME,
                                        GST_SEEK_FLAG_FLUSH, below(100) * GST_SECOND));
  }

  // A source that is sought on its own flushes only its own pad.
  void flush_a_source() {
    const Ref<GstPad> pad = pipeline_.pad(concat("caps", below(kSources)).c_str(), "src");
    gint64 position = 0;
    gst_pad_query_position(pad.get(), GST_FORMAT_TIME, &position);
    EXPECT_TRUE(gst_pad_send_event(
        pad.get(), gst_event_new_seek(1, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, GST_SEEK_TYPE_SET,
                                      position, GST_SEEK_TYPE_NONE, 0)));
  }

  void pause() {
    gst_element_set_state(pipeline_.get(), GST_STATE_PAUSED);
    std::this_thread::sleep_for(std::chrono::microseconds(below(1000)));
    pipeline_.play();
  }

  void change_caps() {
    const std::string format = one_of({"I420", "RGB", "BGRx", "NV12", "Y42B", "Y444"});
    const std::string width = one_of({"2", "16", "33"});
    const std::string caps =
        concat("video/x-raw,framerate=500/1,height=12,format=", format, ",width=", width);
    // Between two buffers: from another thread, capsfilter may forget the caps that are on the way.
    const auto apply = [](GstPad* pad, GstPadProbeInfo*, gpointer text) {
      gst_util_set_object_arg(G_OBJECT(GST_PAD_PARENT(pad)), "caps", static_cast<char*>(text));
      return GST_PAD_PROBE_REMOVE;
    };
    gst_pad_add_probe(pipeline_.pad(concat("caps", below(kSources)).c_str(), "src").get(),
                      GST_PAD_PROBE_TYPE_BUFFER, apply, g_strdup(caps.c_str()), g_free);
  }

  void change_a_property() {
    static const std::vector<std::tuple<const char*, const char*, Choices>> kProperties = {
        {"batch", "max-queue", {"1", "2", "5"}},
        {"batch", "timeout", {"0", "1000000"}},
        {"batch", "max-rate", {"0", "250"}},
        {"resize", "width", {"0", "3", "8"}},
        {"resize", "keep-ratio", {"true", "false"}},
        {"resize", "method", {"nearest", "bilinear", "bicubic"}},
        {"resize", "antialias", {"true", "false"}},
        {"resize", "dtype", {"float32", "float16", "uint8"}},
        {"resize", "layout", {"nchw", "nhwc"}},
        {"resize", "crop", {"", "1,1,1,9"}},
        {"resize", "video-direction", {"auto", "90r", "horiz"}},
        {"stats", "motion", {"true", "false"}},
        {"stats", "sharpness", {"true", "false"}},
        {"stats", "histogram-bins", {"0", "7"}},
        {"match", "metric", {"cosine", "l2"}},
        {"sort", "k", {"0", "1"}},
        {"sort", "softmax", {"true", "false"}},
        {"gate", "min", {"0", "100"}},
        {"video0", "width", {"4", "8"}}};
    const auto& [element, property, values] = kProperties[below(kProperties.size())];
    pipeline_.set(element, property, one_of(values));
  }

  // With no queue: a new one that leaks or is flushed may send its caps before stream-start.
  void add_branch() {
    branch_ = Ref<GstElement>::share(gst_parse_bin_from_description(
        "cudaresize backend=cpu width=2 height=2 ! "
        "cudatensorstats backend=cpu ! fakesink async=false sync=false",
        TRUE, nullptr));
    gst_bin_add(GST_BIN(pipeline_.get()), branch_.get());
    gst_element_set_locked_state(branch_.get(), TRUE);
    gst_element_set_state(branch_.get(), GST_STATE_PLAYING);
    while_tee_is_idle([&](GstElement* tee) { EXPECT_TRUE(gst_element_link(tee, branch_.get())); });
  }

  // A pad that tee adds or removes while an event passes may get buffers without that event.
  void while_tee_is_idle(const std::function<void(GstElement*)>& change) {
    const Ref<GstPad> inlet = pipeline_.pad("tee", "sink");
    GST_PAD_STREAM_LOCK(inlet.get());
    change(pipeline_.element("tee"));
    GST_PAD_STREAM_UNLOCK(inlet.get());
  }

  void remove_branch() {
    const Ref outlet(
        gst_pad_get_peer(Ref(gst_element_get_static_pad(branch_.get(), "sink")).get()));
    while_tee_is_idle([&](GstElement* tee) { gst_element_release_request_pad(tee, outlet.get()); });
    gst_element_set_state(branch_.get(), GST_STATE_NULL);
    gst_bin_remove(GST_BIN(pipeline_.get()), std::exchange(branch_, {}).get());
  }

  std::mt19937 random_;
  bool is_live_;
  std::vector<std::unique_ptr<Checkpoint>> checkpoints_;
  Pipeline pipeline_;
  Ref<GstElement> branch_;
};

class Disturbances : public ElementTest {
 protected:
  void run(bool is_live) const {
    const float row[] = {1, 2, 3};
    write_npy(temporary("gallery.npy"), {row, DType::float32, {1, 3}});
    const char* given = g_getenv("CUDATENSOR_TEST_SEEDS");
    for (int seed = 1; seed <= (given != nullptr ? std::stoi(given) : 2) && !HasFailure(); ++seed) {
      SCOPED_TRACE(concat("seed ", seed));
      Disturber disturber(seed, is_live,
                          description(is_live, temporary("gallery.npy"), temporary("out")),
                          GetParam());
      ASSERT_NO_FATAL_FAILURE(disturber.expect_flow_everywhere());
      for (int round = 0; round < 20; ++round) {
        for (int step = 0; step < 5; ++step) disturber.disturb();
        ASSERT_NO_FATAL_FAILURE(disturber.expect_flow_everywhere());
      }
      disturber.end();
    }
  }
};
TEST_ON_BOTH_BACKENDS(Disturbances);

TEST_P(Disturbances, LeaveFilesFlowingAndRight) { run(false); }
TEST_P(Disturbances, LeaveCamerasFlowingAndRight) { run(true); }

}  // namespace
}  // namespace cudatensor::test
