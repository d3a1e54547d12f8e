#include "tests/gst/pipeline.hpp"

namespace cudatensor::test {
namespace {

using testing::ElementsAre;
using testing::ElementsAreArray;
using testing::HasSubstr;
using testing::Pair;
using Origin = std::pair<int, int64_t>;  // A source, and its frame number.

class Batch : public ElementTest {
 protected:
  /// Sources "a" and "b", as ids 0 and 7.
  std::unique_ptr<Pipeline> two_sources(const std::string& elements) const {
    auto pipeline = std::make_unique<Pipeline>(
        elements +
            " ! appsink name=out sync=false async=false appsrc name=a format=time ! batch.sink_0 "
            "appsrc name=b format=time ! batch.sink_7",
        GetParam());
    pipeline->play();
    return pipeline;
  }

  static std::vector<size_t> sizes_of(const std::vector<Buffer>& batches) {
    std::vector<size_t> sizes(batches.size());
    std::transform(batches.begin(), batches.end(), sizes.begin(),
                   [](const Buffer& b) { return gst::frames_of(b.get()).size(); });
    return sizes;
  }

  static std::vector<Origin> order_of(const std::vector<Buffer>& batches) {
    std::vector<Origin> order;
    for (const Buffer& batch : batches) {
      for (const gst::VideoFrame& frame : gst::frames_of(batch.get()))
        order.emplace_back(frame.slot.source, frame.slot.frame);
    }
    return order;
  }

  const std::string caps = video_caps("GRAY8", 4, 4);
  const Buffer frame = flat_frame(caps, {1});
};
TEST_ON_BOTH_BACKENDS(Batch);

TEST_P(Batch, OneSourceBatchesOverTime) {
  const auto pipeline = start("cudabatch batch-size=4");
  for (int i = 0; i < 10; ++i) pipeline->push(caps, at(10 * i, frame));
  pipeline->end();
  const std::vector<Buffer> batches = pipeline->pull_all();
  EXPECT_THAT(sizes_of(batches), ElementsAre(4, 4, 2));
  EXPECT_EQ(GST_BUFFER_PTS(batches[2].get()), 80 * GST_MSECOND);
  EXPECT_EQ(pipeline->caps(), "video/x-frame-batch, batch-size=(int)4");
  pipeline->wait_for_end();
  EXPECT_EQ(pipeline->messages(GST_MESSAGE_EOS).size(), 1);
}

TEST_P(Batch, FilesOfUnequalLengthLoseNothingAndLeaveInOrder) {
  const auto pipeline = two_sources("cudabatch name=batch");
  for (int i = 0; i < 10; ++i) pipeline->push(caps, at(10 * i, frame), "b");
  for (int i = 0; i < 3; ++i) pipeline->push(caps, at(25 * i, frame), "a");
  pipeline->end("a");
  pipeline->end("b");
  const std::vector<Buffer> batches = pipeline->pull_all();
  EXPECT_THAT(sizes_of(batches), ElementsAre(2, 2, 2, 2, 2, 2, 1));
  EXPECT_THAT(order_of(batches), ElementsAreArray<Origin>({{0, 0},
                                                           {7, 0},
                                                           {7, 1},
                                                           {7, 2},
                                                           {0, 1},
                                                           {7, 3},
                                                           {7, 4},
                                                           {0, 2},
                                                           {7, 5},
                                                           {7, 6},
                                                           {7, 7},
                                                           {7, 8},
                                                           {7, 9}}));
}

TEST_P(Batch, OneThreadFeedsSourcesThatAreAlmostAQueueApart) {
  Pipeline pipeline(
      "cudabatch name=batch max-queue=8 ! appsink name=out sync=false async=false max-buffers=1 "
      "appsrc name=in format=time ! tee name=t ! batch.sink_0 t. ! batch.sink_1",
      GetParam());
  gst_pad_set_offset(pipeline.pad("batch", "sink_0").get(), 65 * GST_MSECOND);
  pipeline.play();
  for (int i = 0; i < 100; ++i) pipeline.push(caps, at(10 * i, frame));
  pipeline.end();
  const std::vector<Origin> order = order_of(pipeline.pull_all());
  ASSERT_EQ(order.size(), 200);
  EXPECT_THAT(std::vector(order.begin() + 6, order.begin() + 9),
              ElementsAre(Pair(1, 6), Pair(0, 0), Pair(1, 7)));
}

TEST_P(Batch, ManyFilesTakeTurnsAtAnyDepthOfQueue) {
  constexpr int kSources = 12;
  constexpr int kFrames = 200;
  std::string sources;
  for (int id = 0; id < kSources; ++id)
    sources += concat(" videotestsrc num-buffers=", kFrames, " ! ", caps, " ! batch.sink_", id);
  std::vector<Origin> turns;
  turns.reserve(kSources * kFrames);
  for (int i = 0; i < kSources * kFrames; ++i) turns.emplace_back(i % kSources, i / kSources);
  for (const int depth : {1, 2, 3, 32}) {
    Pipeline pipeline(concat("cudabatch name=batch batch-size=5 max-queue=", depth,
                             " ! appsink name=out sync=false max-buffers=1", sources),
                      GetParam());
    EXPECT_EQ(order_of(pipeline.play().pull_all()), turns) << depth;
  }
}

TEST_P(Batch, FramesWithoutTimestampsTakeTurns) {
  const auto pipeline = two_sources("cudabatch name=batch batch-size=4");
  for (const char* source : {"a", "a", "b", "b"}) pipeline->push(caps, frame, source);
  pipeline->end("a");
  pipeline->end("b");
  EXPECT_THAT(order_of(pipeline->pull_all()),
              ElementsAre(Pair(0, 0), Pair(7, 0), Pair(0, 1), Pair(7, 1)));
}

TEST_P(Batch, NoFramesGiveAnEndOfStream) {
  const auto pipeline = two_sources("cudabatch name=batch ! cudaresize ! cudatensorstats");
  pipeline->end("a");
  pipeline->end("b");
  EXPECT_TRUE(pipeline->pull_all().empty());
}

TEST_P(Batch, AGapOrARemovedPadHoldsNoOneUp) {
  const auto pipeline = two_sources("cudabatch name=batch batch-size=1");
  const Buffer gap = at(100, Buffer(gst_buffer_new()));
  GST_BUFFER_FLAG_SET(gap.get(), GST_BUFFER_FLAG_GAP);
  pipeline->push(caps, gap, "a");
  pipeline->push(caps, at(50, frame), "b");
  EXPECT_THAT(order_of({pipeline->pull()}), ElementsAre(Pair(7, 0)));

  pipeline->push(caps, at(150, frame), "b");
  gst_element_release_request_pad(pipeline->element("batch"),
                                  pipeline->pad("batch", "sink_0").get());
  pipeline->end("b");
  EXPECT_THAT(order_of(pipeline->pull_all()), ElementsAre(Pair(7, 1)));
}

TEST_P(Batch, EachSlotHasTheBitsOfItsSourceAlone) {
  const std::string resize = "cudaresize width=96 height=96 keep-ratio=true keep-center=true";
  const auto pipeline = start("cudabatch batch-size=3 ! " + resize);
  std::vector<float> alone;
  for (const std::string& own : {video_caps("NV12", 1920, 1080), video_caps("YUY2", 640, 480),
                                 video_caps("RGB", 1080, 1920)}) {
    pipeline->push(own, noise_frame(own));
    const auto image = items_of<float>(convert(resize, own, noise_frame(own)));
    alone.insert(alone.end(), image.begin(), image.end());
  }
  EXPECT_EQ(items_of<float>(pipeline->pull()), alone);
}

TEST_P(Batch, FlowsFromAPoolSmallerThanTheBatch) {
  const Ref pool(gst_video_buffer_pool_new());
  GstStructure* config = gst_buffer_pool_get_config(pool.get());
  gst_buffer_pool_config_set_params(config, Ref(gst_caps_from_string(caps.c_str())).get(), 16, 4,
                                    4);
  ASSERT_TRUE(gst_buffer_pool_set_config(pool.get(), config) &&
              gst_buffer_pool_set_active(pool.get(), TRUE));

  const auto pipeline = start(
      "cudabatch batch-size=8 max-memory=1 ! cudaresize width=1 height=1 dtype=uint8 color=gray");
  for (uint8_t i = 0; i < 16; ++i) {
    GstBuffer* pooled = nullptr;
    ASSERT_EQ(gst_buffer_pool_acquire_buffer(pool.get(), &pooled, nullptr), GST_FLOW_OK);
    gst_buffer_memset(pooled, 0, i, 16);
    pipeline->push(caps, Buffer(pooled));
  }
  EXPECT_THAT(items_of<uint8_t>(pipeline->pull()), ElementsAre(0, 1, 2, 3, 4, 5, 6, 7));
  EXPECT_THAT(items_of<uint8_t>(pipeline->pull()), ElementsAre(8, 9, 10, 11, 12, 13, 14, 15));
  gst_buffer_pool_set_active(pool.get(), FALSE);
}

TEST_P(Batch, SourcesAreNamedByTheirPadOrTheirUriWithoutThePassword) {
  const auto pipeline = two_sources("cudabatch name=batch sink_7::source-name=gate");
  const auto give_uri = [](GstPad*, GstPadProbeInfo* info, gpointer) {
    if (GST_QUERY_TYPE(info->data) != GST_QUERY_URI) return GST_PAD_PROBE_OK;
    gst_query_set_uri(GST_QUERY(info->data), "rtsp://admin:p@ss/w:rd@camera:554/live");
    return GST_PAD_PROBE_HANDLED;
  };
  gst_pad_add_probe(pipeline->pad("a", "src").get(), GST_PAD_PROBE_TYPE_QUERY_UPSTREAM, give_uri,
                    nullptr, nullptr);
  for (const char* source : {"a", "b"}) {
    pipeline->push(caps, at(0, frame), source);
    pipeline->end(source);
  }
  const Buffer batch = pipeline->pull();
  EXPECT_EQ(*gst::frames_of(batch.get())[0].slot.name, "rtsp://admin@camera:554/live");
  EXPECT_EQ(*gst::frames_of(batch.get())[1].slot.name, "gate");
}

TEST_P(Batch, NamesWhatIsWrong) {
  EXPECT_THAT(error_of("cudabatch batch-size=1025", caps, frame), HasSubstr("limit of 1024"));
  EXPECT_THAT(error_of("cudaresize", "video/x-frame-batch,batch-size=2", frame),
              HasSubstr("must come from cudabatch"));
}

}  // namespace
}  // namespace cudatensor::test
