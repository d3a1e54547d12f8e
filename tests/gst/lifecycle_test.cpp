#include <gst/app/app.h>

#include "tests/gst/pipeline.hpp"

namespace cudatensor::test {
namespace {

using testing::HasSubstr;

// Two endless sources, at 10 frames a second, through every element.
const std::string kSources =
    " videotestsrc pattern=ball ! video/x-raw,format=NV12,width=64,height=48,framerate=10/1 ! "
    "queue ! b.sink_0"
    " videotestsrc pattern=ball ! video/x-raw,format=RGB,width=32,height=48,framerate=10/1 ! queue "
    "! b.sink_1";
const std::string kChain =
    "cudabatch name=b ! cudaresize width=16 height=16 keep-ratio=true ! cudatensorstats ! "
    "cudaargsort tensor=stats.mean"
    " ! appsink name=out sync=false max-buffers=1";

class Lifecycle : public ElementTest {
 protected:
  static bool seek(const Pipeline& pipeline, int from_ms, int to_ms) {
    return gst_element_seek(pipeline.get(), 1, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH,
                            GST_SEEK_TYPE_SET, from_ms * GST_MSECOND, GST_SEEK_TYPE_SET,
                            to_ms * GST_MSECOND);
  }
};
TEST_ON_BOTH_BACKENDS(Lifecycle);

TEST_P(Lifecycle, AFlushingSeekLeavesNoOldFrameWhilePlayingOrAfterTheEnd) {
  Pipeline pipeline(kChain + kSources, GetParam());
  pipeline.play().pull();
  for (int round = 1; round <= 20; ++round) {
    ASSERT_TRUE(seek(pipeline, 1000 * round, 1000 * round + 450));
    const bool to_the_end = round % 3 == 0;
    for (int i = 0; i < (to_the_end ? 5 : 1); ++i) {
      const Buffer batch = pipeline.pull();
      ASSERT_TRUE(batch);
      EXPECT_EQ(GST_BUFFER_PTS(batch.get()), 100 * i * GST_MSECOND);
      const std::vector<gst::Slot>& slots = *attached(batch, "argsort.indices").slots;
      ASSERT_EQ(slots.size(), 2);
      for (const gst::Slot& slot : slots) {
        EXPECT_EQ(slot.pts, (1000 * round + 100 * i) * GST_MSECOND);
        EXPECT_EQ(slot.discont, i == 0);
      }
    }
    if (to_the_end) {
      EXPECT_FALSE(pipeline.pull());
    }
  }
}

TEST_P(Lifecycle, ASeekThatFailsLosesNothing) {
  const auto pipeline = start("cudabatch batch-size=2");
  const std::string caps = video_caps("GRAY8", 4, 4);
  pipeline->push(caps, at(0, flat_frame(caps, {})));
  EXPECT_FALSE(seek(*pipeline, 500, 600));
  pipeline->push(caps, at(10, flat_frame(caps, {})));
  EXPECT_EQ(gst::frames_of(pipeline->pull().get()).size(), 2);
}

TEST_P(Lifecycle, StartsAfreshAfterNullOrReady) {
  Pipeline pipeline(kChain + kSources, GetParam());
  const std::vector<double> first = values_of(pipeline.play().pull(), "stats.sum");
  for (int round = 0; round < 10; ++round) {
    for (int i = 0; i < round; ++i) pipeline.pull();
    gst_element_set_state(pipeline.get(), round % 2 == 0 ? GST_STATE_NULL : GST_STATE_READY);
    // In READY the sink still holds what it had queued.
    while (Ref(gst_app_sink_try_pull_sample(GST_APP_SINK(pipeline.element("out")), 0))) continue;
    const Buffer again = pipeline.play().pull();
    EXPECT_EQ(values_of(again, "stats.sum"), first);
    EXPECT_EQ(attached(again, "stats.sum").slots->at(1).frame, 0);
  }
}

// Elements stop from the sink up, so a source may still be negotiating.
TEST_P(Lifecycle, AnAllocationQueryAfterStoppingIsRefused) {
  const Ref caps(gst_caps_from_string(video_caps("GRAY8", 4, 4).c_str()));
  for (const char* factory : {"cudabatch", "cudaresize", "cudatensorstats", "cudaargsort",
                              "cudatensorgate", "cudaunbatch", "cudaoverlay"}) {
    Pipeline pipeline(concat("appsrc name=in ! ", factory, " fakesink async=false"), GetParam());
    pipeline.play().stop();
    const Ref query(gst_query_new_allocation(caps.get(), TRUE));
    EXPECT_FALSE(gst_pad_peer_query(pipeline.pad("in", "src").get(), query.get())) << factory;
  }
}

TEST_P(Lifecycle, StartsAgainAfterAnError) {
  const auto pipeline = start("cudabatch ! cudaresize name=r crop=9,9,9,9");
  const std::string caps = video_caps("GRAY8", 4, 4);
  pipeline->push(caps, flat_frame(caps, {}));
  EXPECT_THAT(pipeline->wait_for(GST_MESSAGE_ERROR), HasSubstr("crop"));
  pipeline->stop();
  pipeline->set("r", "crop", "0,0,2,2");
  pipeline->play().push(caps, flat_frame(caps, {}));
  EXPECT_EQ(items_of<float>(pipeline->pull()).size(), 12);
}

TEST_P(Lifecycle, AFullPoolWarnsAndStillStops) {
  Pipeline pipeline(
      "videotestsrc ! cudaresize width=8 height=8 max-memory=3072 ! appsink name=out sync=false",
      GetParam());
  EXPECT_THAT(pipeline.play().wait_for(GST_MESSAGE_WARNING),
              HasSubstr("pool is full at max-memory=3072"));
  std::vector<Buffer> held(4);
  for (Buffer& buffer : held) buffer = pipeline.pull();
  held[1] = {};
  EXPECT_EQ(slots_of(held.emplace_back(pipeline.pull()), pipeline)[0].frame, 4);
  pipeline.stop();
  EXPECT_EQ(GST_STATE(pipeline.get()), GST_STATE_NULL);
}

TEST(Backend, WithoutAGpuAutoWarnsOnceAndCudaFails) {
  const std::string line =
      "videotestsrc num-buffers=1 ! cudaresize cuda-device-id=999 ! cudatensorstats "
      "cuda-device-id=999 ! fakesink";
  Pipeline automatic(line, "");
  automatic.play().wait_for_end();
  EXPECT_THAT(automatic.wait_for(GST_MESSAGE_WARNING), HasSubstr("running on the CPU"));
  EXPECT_EQ(automatic.messages(GST_MESSAGE_WARNING).size(), 1);

  Pipeline cuda(line, "cuda");
  EXPECT_THAT(cuda.play().wait_for(GST_MESSAGE_ERROR),
              HasSubstr("backend=cuda needs a usable GPU: "));
}

}  // namespace
}  // namespace cudatensor::test
