#include "tests/gst/pipeline.hpp"

namespace cudatensor::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class ResizeOutput : public ElementTest {
 protected:
  std::string caps_after(const std::string& elements) const {
    const auto pipeline = start(elements);
    pipeline->push(caps, orange);
    pipeline->pull();
    return pipeline->caps();
  }

  const std::string caps = video_caps("RGB", 64, 32);
  const Buffer orange = flat_frame(caps, {214, 101, 41});
};
TEST_ON_BOTH_BACKENDS(ResizeOutput);

TEST_P(ResizeOutput, ASideOfZeroComesFromDownstreamOrThePicture) {
  EXPECT_THAT(caps_after("cudaresize"), HasSubstr("< 1, 3, 32, 64 >"));
  EXPECT_THAT(caps_after("cudaresize width=10"), HasSubstr("< 1, 3, 5, 10 >"));
  EXPECT_THAT(caps_after("cudaresize height=10 crop=0,0,8,16"), HasSubstr("< 1, 3, 10, 5 >"));
  EXPECT_THAT(caps_after("cudaresize layout=nhwc ! tensor/strided,dims=<1,7,9,3>"),
              HasSubstr("< 1, 7, 9, 3 >"));
  EXPECT_THAT(caps_after("cudaresize ! video/x-raw,width=20"), HasSubstr("height=(int)10"));
}

TEST_P(ResizeOutput, IsChosenByWhatDownstreamTakes) {
  EXPECT_THAT(caps_after("cudaresize ! cudatensorstats"), HasSubstr("tensor/strided"));
  EXPECT_THAT(caps_after("cudaresize ! cudatensorstats ! video/x-raw"),
              HasSubstr("format=(string)RGB"));
  EXPECT_THAT(caps_after("cudaresize output=video color=gray"), HasSubstr("format=(string)GRAY8"));
  EXPECT_THAT(caps_after("cudabatch ! cudaresize ! video/x-frame-batch"),
              HasSubstr("batch-size=(int)1"));
  EXPECT_THAT(error_of("cudabatch ! cudaresize output=video", caps, orange),
              HasSubstr("takes one stream"));
}

TEST_P(ResizeOutput, AttachPassesTheInputOn) {
  const Buffer out = convert("cudaresize output=attach width=1 height=1 scale=1 tensor-id=small",
                             caps, at(40, orange));
  EXPECT_EQ(items_of<uint8_t>(out), items_of<uint8_t>(orange));
  EXPECT_EQ(GST_BUFFER_PTS(out.get()), 40 * GST_MSECOND);
  EXPECT_THAT(values_of(out, "small"), ElementsAre(214, 101, 41));
}

TEST_P(ResizeOutput, AttachedTensorsSurviveConvertersAndAreReplacedByName) {
  const Buffer out = convert(
      "cudaresize output=attach width=1 height=1 ! cudaresize output=attach width=1 height=1 "
      "dtype=uint8 "
      "! videoconvertscale ! video/x-raw,format=I420,width=16,height=16 ! cudaresize "
      "tensor-id=other",
      caps, orange);
  EXPECT_EQ(gst::attached_tensors(out.get()).size(), 1);
  EXPECT_THAT(values_of(Buffer(gst_buffer_copy_deep(out.get())), "image"),
              ElementsAre(214, 101, 41));
}

TEST_P(ResizeOutput, VideoComesInEachPacking) {
  const auto video = [&](const std::string& format) {
    return items_of<uint8_t>(convert(
        "cudaresize width=1 height=2 keep-ratio=true pad-value=1,2,3 ! video/x-raw,format=" +
            format,
        caps, orange));
  };
  EXPECT_THAT(video("RGB"), ElementsAre(214, 101, 41, 0, 1, 2, 3, 0));
  EXPECT_THAT(video("BGRA"), ElementsAre(41, 101, 214, 255, 3, 2, 1, 255));
  EXPECT_THAT(video("xRGB"), ElementsAre(255, 214, 101, 41, 255, 1, 2, 3));
  EXPECT_THAT(video("GRAY8"), ElementsAre(128, 0, 0, 0, 2, 0, 0, 0));
}

TEST_P(ResizeOutput, YuvVideoIsWhatItsCapsSay) {
  const auto pipeline =
      start("cudaresize width=4 height=2 ! video/x-raw,format=NV12,colorimetry=bt709");
  pipeline->push(caps, orange);
  EXPECT_THAT(items_of<uint8_t>(pipeline->pull()),
              ElementsAre(120, 120, 120, 120, 120, 120, 120, 120, 90, 180, 90, 180));
  EXPECT_THAT(pipeline->caps(),
              AllOf(HasSubstr("chroma-site=(string)jpeg"), HasSubstr("framerate=(fraction)30/1")));

  const auto back = items_of<float>(convert(
      "cudaresize width=7 height=5 ! video/x-raw,format=I420 ! cudaresize width=1 height=1 scale=1",
      caps, orange));
  EXPECT_THAT(back, testing::Pointwise(testing::FloatNear(1.6),
                                       {214, 101, 41}));  // Half a step of Y and of U.
}

TEST_P(ResizeOutput, VideoIsTurnedOnceAndFeedsAnEncoder) {
  const auto pipeline = start("cudaresize ! video/x-raw ! cudaresize ! jpegenc ! jpegdec");
  pipeline->tag_orientation("rotate-90");
  pipeline->push(caps, at(0, orange));
  pipeline->pull();
  EXPECT_THAT(pipeline->caps(), HasSubstr("width=(int)32, height=(int)64"));
}

TEST_P(ResizeOutput, VideoInCudaMemoryMatchesThatInSystemMemory) {
  if (!stream().is_cuda()) {
    const std::string line = "cudaresize ! appsink name=out caps=video/x-raw(memory:CUDAMemory)";
    EXPECT_THAT([&] { convert(line, caps, orange); },
                FailsWith(kWithCuda ? "does not take" : "could not link"));
    return;
  }
  for (const std::string format : {"RGB", "RGBA", "RGBP", "NV12", "I420"}) {
    const auto through = [&](const std::string& memory) {
      return items_of<float>(convert(concat("cudaresize width=50 height=22 ! video/x-raw", memory,
                                            ",format=", format, " ! cudaresize"),
                                     caps, noise_frame(caps)));
    };
    EXPECT_EQ(through("(memory:CUDAMemory)"), through("")) << format;
  }
}

}  // namespace
}  // namespace cudatensor::test
