// The GAP events on a pad of cudaunbatch whose source is silent for long.
#include "tests/gst/pipeline.hpp"

namespace cudatensor::test {
namespace {

constexpr int kSeconds = 3600;

class Silence : public ElementTest {
 protected:
  struct Gaps {
    int count = 0;
    GstClockTime end = 0;
  };

  /// Source 1 sends a frame, none for an hour in which source 0 sends one a second, and another.
  Gaps gaps_before(const std::string& elements) const {
    Gaps gaps;
    Pipeline pipeline(
        concat("cudabatch name=b batch-size=1 ! cudaunbatch name=u videotestsrc num-buffers=",
               kSeconds,
               " ! video/x-raw,width=2,height=2,framerate=1/1 ! b.sink_0 appsrc name=in "
               "format=time ! b.sink_1 u.src_1 ! ",
               elements, " ! appsink name=out sync=false async=false"),
        GetParam());
    const auto note = [](GstPad*, GstPadProbeInfo* info, gpointer data) {
      if (GST_EVENT_TYPE(info->data) != GST_EVENT_GAP) return GST_PAD_PROBE_OK;
      Gaps& seen = *static_cast<Gaps*>(data);
      GstClockTime start = 0;
      GstClockTime duration = 0;
      gst_event_parse_gap(GST_EVENT(info->data), &start, &duration);
      EXPECT_EQ(start, seen.end) << "no time is left out or told twice";
      seen = {seen.count + 1, start + duration};
      return GST_PAD_PROBE_OK;
    };
    gst_pad_add_probe(pipeline.pad("u", "src_1").get(), GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, note,
                      &gaps, nullptr);
    // appsink would keep each until this thread pulls, however late that is.
    const auto consume = [](GstPad*, GstPadProbeInfo* info, gpointer) {
      return GST_EVENT_TYPE(info->data) == GST_EVENT_GAP ? GST_PAD_PROBE_DROP : GST_PAD_PROBE_OK;
    };
    gst_pad_add_probe(pipeline.pad("out", "sink").get(), GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM,
                      consume, nullptr, nullptr);
    const std::string caps = video_caps("I420", 320, 240);
    pipeline.play();
    for (const int second : {0, kSeconds})
      pipeline.push(caps, at(1000 * second, flat_frame(caps, {})));
    pipeline.end();
    const std::vector<Buffer> frames = pipeline.pull_all();
    EXPECT_EQ(frames.size(), 2);
    EXPECT_EQ(GST_BUFFER_PTS(frames.at(1).get()), kSeconds * GST_SECOND);
    return gaps;
  }
};
CUDATENSOR_TEST_ON(Silence, "cpu");

TEST_P(Silence, GapsThatAreConsumedKeepStepWithTheBatches) {
  const Gaps gaps = gaps_before("identity");
  EXPECT_EQ(gaps.count, kSeconds);
  EXPECT_EQ(gaps.end, (kSeconds - 1) * GST_SECOND);
}

TEST_P(Silence, GapsThatAnEncoderKeepsGrowRareAndStillCoverTheTime) {
  const Gaps gaps = gaps_before("jpegenc");
  EXPECT_LT(gaps.count, kSeconds / 8);
  EXPECT_GE(gaps.end, (kSeconds - 1) * GST_SECOND);
  EXPECT_LE(gaps.end, (kSeconds + kSeconds / 100) * GST_SECOND);
}

}  // namespace
}  // namespace cudatensor::test
