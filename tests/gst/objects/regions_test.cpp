// Upstream's region metas, and what a gate makes of frames that have none.
#include "tests/gst/objects/fixture.hpp"

namespace cudatensor::test {
namespace {

class RegionMetas : public FrameTest {
 protected:
  Json pixels_of(const std::string& elements, const Buffer& frame, const Probe& probe = {}) {
    return column(lines_of(elements, {frame}, probe, "tensors=image"), "/image/0");
  }

  /// The gate's events and the numbers of the frames that pass it.
  std::vector<Json> gated(const std::string& front, const std::string& options) {
    const Rect bright{6, 6, 2, 1};
    const Rect dark{0, 0, 2, 1};
    return lines_of(
        concat(front, " ! cudatensorstats ! cudatensorgate tensor=stats.max min=50 ", options),
        {ramp({dark, bright}), ramp(), ramp(), ramp({bright, dark}), ramp(), ramp(), ramp()}, {},
        "events=only");
  }
};
TEST_ON_BOTH_BACKENDS(RegionMetas);

TEST_P(RegionMetas, KeepTheirLabelAndANegativeCorner) {
  const auto lines = lines_of("identity name=model ! cudabatch ! " + cut, {ramp({{1, 1, 2, 1}})},
                              [](GstBuffer* frame) {
                                api::add_region(frame, {}, {-3, -2, 2, 1}, 7, "Fußgänger");
                                api::add_region(frame, {}, {-9, 0, -4, 1}, 8);
                              });
  EXPECT_THAT(column(lines, "/region"), Is(R"([{"id": 0, "rect": [1, 1, 2, 1], "label": "thing"},
      {"id": 7, "rect": [-3, -2, 5, 3], "label": "Fußgänger"},
      {"id": 8, "rect": [-9, 0, 5, 1], "label": null}])"));
}

TEST_P(RegionMetas, LabelsThatNeverRepeatAreNotKeptForGood) {
  for (int i = 0; i < 5000; ++i)
    api::add_region(ramp().get(), {}, {0, 0, 1, 1}, 0, concat("plate ", i).c_str());
  EXPECT_EQ(g_quark_try_string("plate 4999"), 0);
  const Buffer frame = ramp();
  api::add_region(frame.get(), {}, {0, 0, 1, 1}, 0, "plate 4999");
  EXPECT_STREQ(api::Tensor::find(convert(cut, small, frame).get()).slots().at(0).region_label,
               "plate 4999");
}

TEST_P(RegionMetas, StayOnTheirPixelsBehindVideocrop) {
  SKIP_WITHOUT_ELEMENT("videocrop");
  // Behind cudaunbatch, the frame is copied for an element that cannot read a crop meta.
  for (const char* between :
       {"", "cudabatch ! ", "cudabatch ! cudaunbatch ! identity drop-allocation=true ! "}) {
    const auto lines = lines_of(concat("videocrop left=2 top=3 ! ", between, cut),
                                {ramp({{4, 5, 2, 1}, {1, 3, 3, 1}})}, {}, "tensors=image");
    EXPECT_THAT(column(lines, "/image/0/0"), Is("[[54, 55], [32, 33]]")) << between;
    EXPECT_THAT(column(lines, "/region/rect"), Is("[[2, 2, 2, 1], [-1, 0, 3, 1]]")) << between;
  }
}

TEST_P(RegionMetas, AreAddedInThePixelsOfTheCroppedFrame) {
  SKIP_WITHOUT_ELEMENT("videocrop");
  const auto mark = [](GstBuffer* frame) { api::add_region(frame, {}, {0, 1, 2, 2}); };
  EXPECT_THAT(pixels_of("videocrop left=2 top=3 name=model ! " + cut, ramp(), mark),
              Is("[[[42, 43]]]"));
}

TEST_P(RegionMetas, AreChosenByLabelAndSize) {
  const Buffer frame = ramp({{0, 0, 4, 4}, {0, 0, 8, 2}});
  gst_buffer_add_video_region_of_interest_meta(frame.get(), "other", 1, 1, 4, 4);
  EXPECT_THAT(column(lines_of(cut + " roi-classes=thing roi-min-size=3", {frame}), "/region/rect"),
              Is("[[0, 0, 4, 4]]"));
}

TEST_P(RegionMetas, AMarginShowsTheSurroundingsAndPadsOutsideTheFrame) {
  const std::string wide = cut + " width=4 height=4 roi-margin=1 pad-value=99";
  EXPECT_THAT(pixels_of(wide, ramp({{3, 3, 2, 2}, {0, 6, 2, 2}})), Is(R"([
      [[22, 23, 24, 25], [32, 33, 34, 35], [42, 43, 44, 45], [52, 53, 54, 55]],
      [[99, 50, 51, 52], [99, 60, 61, 62], [99, 70, 71, 72], [99, 99, 99, 99]]])"));
  EXPECT_THAT(pixels_of(wide + " video-direction=90r", ramp({{0, 6, 2, 2}})),
              Is("[[[99, 99, 99, 99], [99, 70, 60, 50], [99, 71, 61, 51], [99, 72, 62, 52]]]"));
  // The centre that short-side keeps lies wholly outside the frame.
  for (const char* filter : {"", " method=bilinear antialias=true"}) {
    EXPECT_THAT(
        pixels_of(concat(wide, " width=2 height=1 short-side=1", filter), ramp({{-20, 0, 14, 1}})),
        Is("[[[99, 99]]]"));
  }
}

TEST_P(RegionMetas, AFrameWithoutAnyDoesNotMatchAtAGate) {
  for (const char* batch : {"", "cudabatch batch-size=1 ! ", "cudabatch batch-size=4 ! "}) {
    for (const char* output : {" output=attach", " output=tensor", " output=tensor max-rois=1"}) {
      const auto events = gated(concat(batch, cut, output), "release=100000000");
      EXPECT_THAT(column(events, "/event"), Is(R"(["opened", "closed", "opened", "closed"])"));
      EXPECT_THAT(column(events, "/frame"), Is("[0, 2, 3, 5]")) << batch << output;
      EXPECT_THAT(column(events, "/value"), Is("[67, null, 67, null]"));
    }
  }
}

TEST_P(RegionMetas, AnOpenGatePassesFramesWithoutAny) {
  const auto lines =
      lines_of(cut +
                   " output=attach ! cudatensorgate min=50 release=200000000 drop=true ! "
                   "cudaresize tensor-id=whole",
               {ramp(), ramp({{6, 6, 2, 1}}), ramp(), ramp(), ramp()}, {}, "tensors=payload");
  EXPECT_THAT(column(lines, "/frame"), Is("[1, 2, 3]"));
}

}  // namespace
}  // namespace cudatensor::test
