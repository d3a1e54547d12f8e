#include <cmath>

#include "tests/gst/pipeline.hpp"

namespace cudatensor::test {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;

/// A GRAY8 frame, whose width is a multiple of 4 so that its rows have no gaps.
struct Gray {
  Gray(Size size, uint8_t level) : size(size), pixels(size.width * size.height, level) {}

  Gray& paint(const Rect& rect, uint8_t level) {
    for (int y = rect.y; y < rect.y + rect.height; ++y)
      std::fill_n(&pixels[y * size.width + rect.x], rect.width, level);
    return *this;
  }

  std::string caps() const { return video_caps("GRAY8", size.width, size.height); }
  Buffer buffer() const { return buffer_of(pixels); }

  Size size;
  std::vector<uint8_t> pixels;
};

class Measures : public ElementTest {
 protected:
  static Gray flat(uint8_t level) { return {{8, 8}, level}; }

  Buffer measure(const std::string& elements, const Gray& frame) const {
    return convert(elements, frame.caps(), frame.buffer());
  }

  static Buffer next(Pipeline& pipeline, const Gray& frame) {
    pipeline.push(frame.caps(), frame.buffer());
    return pipeline.pull();
  }

  static std::vector<double> difference(Pipeline& pipeline, const Gray& frame) {
    return values_of(next(pipeline, frame), "stats.difference");
  }

  /// One slot of a batch of flat images.
  struct Shot {
    int source;
    int64_t frame;
    uint8_t level;
    std::optional<gst::Region> region;
  };

  /// Of a batch of four slots, some of them valid, as an application would make it.
  static std::vector<double> differences(Pipeline& pipeline, const std::vector<Shot>& shots) {
    const gst::TensorType type{DType::uint8, {4, 1, 4, 4}};
    const auto pixels = std::make_shared<std::vector<uint8_t>>(type.bytes());
    std::vector<gst::Slot> slots;
    for (const Shot& shot : shots) {
      std::fill_n(pixels->begin() + 16 * std::ssize(slots), 16, shot.level);
      slots.push_back({.source = shot.source, .frame = shot.frame, .region = shot.region});
    }
    const Buffer buffer = buffer_of<uint8_t>({0});
    gst::attach(buffer.get(),
                {.name = "image",
                 .type = type,
                 .storage = std::make_shared<gst::Storage>(pixels->data(), pixels->size(), pixels),
                 .slots = std::make_shared<const std::vector<gst::Slot>>(slots),
                 .image = gst::ImageInfo{.high = {255}}});
    pipeline.push(tensor_caps("uint8", "1"), buffer);
    return values_of(pipeline.pull(), "stats.difference");
  }

  static void send(const Pipeline& pipeline, GstEvent* event) {
    ASSERT_TRUE(gst_pad_send_event(pipeline.pad("stats", "sink").get(), event));
  }
};
TEST_ON_BOTH_BACKENDS(Measures);

TEST_P(Measures, OnlyWhatIsAskedForIsAttached) {
  EXPECT_EQ(gst::attached_tensors(measure("cudatensorstats", flat(1)).get()).size(), 9);
  const Buffer all =
      measure("cudatensorstats histogram-bins=5 sharpness=true motion=true", flat(1));
  EXPECT_EQ(attached(all, "stats.histogram").type, (gst::TensorType{DType::int64, {1, 1, 5}}));
  for (const char* name : {"stats.sharpness", "stats.difference", "stats.changed"})
    EXPECT_EQ(attached(all, name).type, (gst::TensorType{DType::float64, {1, 1}}));
}

TEST_P(Measures, HistogramSpansTheValueRangeUnlessOneIsSet) {
  const Gray frame = flat(0).paint({0, 0, 8, 1}, 255).paint({0, 1, 3, 1}, 64);
  EXPECT_THAT(values_of(measure("cudatensorstats histogram-bins=4", frame), "stats.histogram"),
              ElementsAre(53, 3, 0, 8));
  const Buffer set = measure("cudatensorstats histogram-bins=2 histogram-range=0,64", frame);
  EXPECT_THAT(values_of(set, "stats.histogram"), ElementsAre(53, 3));
}

TEST_P(Measures, HistogramCountsNormalisedBlackAndWhiteButNoPadding) {
  for (const char* format : {"dtype=float32", "dtype=float16 layout=nhwc", "dtype=bfloat16"}) {
    const Buffer out = measure(
        concat("cudaresize width=8 height=16 keep-ratio=true pad-value=128 mean=0.485,0.456,0.406 "
               "std=0.229,0.224,-0.225 ",
               format, " ! cudatensorstats histogram-bins=3"),
        flat(0).paint({0, 0, 8, 2}, 255));
    EXPECT_THAT(values_of(out, "stats.histogram"), ElementsAre(48, 0, 16, 48, 0, 16, 16, 0, 48))
        << format;
  }
}

TEST_P(Measures, HistogramOfAPlainTensorIsOverTheReducedAxes) {
  const Buffer out =
      convert("cudatensorstats axis=2 histogram-bins=2 histogram-range=-1,1",
              tensor_caps("float32", "1,2,3"), buffer_of<float>({-1, 0, 1, NAN, -0.5F, 2}));
  EXPECT_THAT(values_of(out, "stats.histogram"), ElementsAre(1, 2, 1, 0));
  EXPECT_EQ(attached(out, "stats.histogram").type.shape, (Shape{1, 2, 2}));
}

TEST_P(Measures, SharpnessSeesAPointButNotTheEdgeOfThePadding) {
  const Buffer point = measure("cudatensorstats sharpness=true", flat(0).paint({3, 3, 1, 1}, 9));
  EXPECT_THAT(values_of(point, "stats.sharpness"), ElementsAre((36 * 36 + 4 * 9 * 9) / 36));
  const Buffer padded = measure(
      "cudaresize width=8 height=16 keep-ratio=true keep-center=true dtype=uint8 ! "
      "cudatensorstats sharpness=true",
      flat(200));
  EXPECT_THAT(values_of(padded, "stats.sharpness"), ElementsAre(0, 0, 0));
}

TEST_P(Measures, APatchThatChangesGivesItsShareOfTheFrame) {
  for (const std::string resize : {"", "cudaresize color=gray ! "}) {
    const auto pipeline = start(resize + "cudatensorstats motion=true");
    Gray frame({100, 100}, 0);
    const Buffer first = next(*pipeline, frame);
    EXPECT_THAT(values_of(first, "stats.difference"), ElementsAre(IsNan()));
    EXPECT_THAT(values_of(first, "stats.changed"), ElementsAre(IsNan()));
    const Buffer second = next(*pipeline, frame.paint({20, 30, 10, 10}, 255));
    EXPECT_THAT(values_of(second, "stats.changed"), ElementsAre(0.01));
    EXPECT_THAT(values_of(second, "stats.difference"),
                ElementsAre(DoubleNear(resize.empty() ? 2.55 : 0.01, 1e-8)));
    EXPECT_THAT(values_of(next(*pipeline, frame), "stats.changed"), ElementsAre(0));
  }
}

TEST_P(Measures, TheMotionThresholdIsAFractionOfTheValueRange) {
  const auto pipeline = start("cudatensorstats name=stats motion=true");
  const auto changed = [&](uint8_t level) {
    return values_of(next(*pipeline, flat(level)), "stats.changed").at(0);
  };
  changed(0);
  EXPECT_EQ(changed(25), 0);
  EXPECT_EQ(changed(51), 1);
  pipeline->set("stats", "motion-threshold", "0");
  EXPECT_EQ(changed(51), 0);
  EXPECT_EQ(changed(50), 1);
}

TEST_P(Measures, EachSourceHasItsOwnHistoryAlsoWithinABatch) {
  const auto pipeline = start("cudatensorstats motion=true");
  EXPECT_THAT(differences(*pipeline, {{0, 0, 10}, {7, 0, 100}, {0, 1, 11}}),
              ElementsAre(IsNan(), IsNan(), 1, 0));
  EXPECT_THAT(differences(*pipeline, {{0, 2, 13}, {0, 3, 16}, {0, 9, 20}, {3, 5, 1}}),
              ElementsAre(2, 3, 4, IsNan()));
  EXPECT_THAT(differences(*pipeline, {{7, 1, 150}, {3, 6, 7}, {0, 10, 25}}),
              ElementsAre(50, 6, 5, 0));
}

TEST_P(Measures, OneCameraBatchedOverTimeIsComparedFrameByFrame) {
  const auto pipeline = start(
      "cudabatch batch-size=2 ! cudaresize color=gray dtype=uint8 ! cudatensorstats motion=true");
  for (int i = 0; i < 4; ++i) pipeline->push(flat(0).caps(), at(i, flat(i * i).buffer()));
  EXPECT_THAT(values_of(pipeline->pull(), "stats.difference"), ElementsAre(IsNan(), 1));
  EXPECT_THAT(values_of(pipeline->pull(), "stats.difference"), ElementsAre(3, 5));
}

TEST_P(Measures, AReturningSourceStartsWithNoHistory) {
  const auto pipeline = start("cudatensorstats name=stats motion=true");
  differences(*pipeline, {{1, 4, 10}, {2, 4, 10}, {3, 4, 10}});
  send(*pipeline, gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM,
                                       gst_structure_new("cudatensor-source-left", "source",
                                                         G_TYPE_INT, 1, nullptr)));
  EXPECT_THAT(differences(*pipeline, {{1, 5, 12}, {2, 0, 12}, {3, 5, 12}, {1, 6, 15}}),
              ElementsAre(IsNan(), IsNan(), 2, 3));
}

TEST_P(Measures, AFlushARestartOrAPauseInMeasuringDropsTheHistory) {
  const auto pipeline = start("cudatensorstats name=stats motion=true");
  const auto expect_fresh_start = [&] {
    EXPECT_THAT(difference(*pipeline, flat(1)), ElementsAre(IsNan()));
    EXPECT_THAT(difference(*pipeline, flat(3)), ElementsAre(2));
  };
  expect_fresh_start();

  const Ref segment(
      gst_pad_get_sticky_event(pipeline->pad("in", "src").get(), GST_EVENT_SEGMENT, 0));
  // An event in turn: the source's thread has then left the pad, and does not see it flush.
  send(*pipeline, gst_event_ref(segment.get()));
  send(*pipeline, gst_event_new_flush_start());
  send(*pipeline, gst_event_new_flush_stop(false));
  send(*pipeline, gst_event_ref(segment.get()));
  expect_fresh_start();

  pipeline->set("stats", "motion", "false");
  next(*pipeline, flat(9));
  pipeline->set("stats", "motion", "true");
  expect_fresh_start();

  pipeline->stop();
  pipeline->play();
  expect_fresh_start();
}

TEST_P(Measures, ANewSizeOrMaskDropsTheHistory) {
  const auto pipeline = start(
      "cudaresize width=8 height=8 color=gray dtype=uint8 ! cudatensorstats name=stats "
      "motion=true");
  next(*pipeline, flat(1));
  EXPECT_THAT(difference(*pipeline, Gray({16, 16}, 2)), ElementsAre(IsNan()));
  EXPECT_THAT(difference(*pipeline, Gray({16, 16}, 4)), ElementsAre(2));
  pipeline->set("stats", "mask", "0,0,4,4");
  EXPECT_THAT(difference(*pipeline, Gray({16, 16}, 5)), ElementsAre(IsNan()));
  EXPECT_THAT(difference(*pipeline, Gray({16, 16}, 8)), ElementsAre(3));
}

TEST_P(Measures, ARegionIsComparedWithTheSameOneOfTheFrameBefore) {
  const gst::Region door{1, {0, 0, 4, 4}};
  const gst::Region gate{2, {4, 0, 4, 4}};
  const gst::Region moved{2, {5, 0, 4, 4}};
  const auto pipeline = start("cudatensorstats motion=true");
  EXPECT_THAT(differences(*pipeline, {{0, 0, 10, door}, {0, 0, 50, gate}, {0, 1, 52, gate}}),
              ElementsAre(IsNan(), IsNan(), 2, 0));
  EXPECT_THAT(differences(*pipeline, {{0, 1, 11, door}, {0, 2, 14, door}, {0, 2, 52, moved}}),
              ElementsAre(1, 3, IsNan(), 0));
  EXPECT_THAT(differences(*pipeline, {{0, 3, 52, gate}}), ElementsAre(IsNan(), 0, 0, 0));
}

TEST_P(Measures, AMaskHidesAClockFromEveryResultHoweverTheFrameIsPlaced) {
  const Rect clock{4, 8, 12, 4};
  const Rect logo{40, 20, 8, 12};
  for (const char* direction : {"identity", "90r", "180", "90l", "horiz", "ul-lr"}) {
    SCOPED_TRACE(direction);
    const auto pipeline = start(
        concat("cudaresize width=32 height=32 keep-ratio=true keep-center=true dtype=uint8 "
               "color=gray video-direction=",
               direction, " ! cudatensorstats histogram-bins=2 sharpness=true motion=true mask=\"",
               clock, "; ", logo, ";900,900,5,5\""));
    Gray frame({64, 32}, 50);
    next(*pipeline, frame);
    const Buffer out = next(*pipeline, frame.paint(clock, 255).paint(logo, 0));
    const int left = 32 * 16 - 6 * 2 - 4 * 6;
    EXPECT_THAT(values_of(out, "stats.count"), ElementsAre(left));
    EXPECT_THAT(values_of(out, "stats.histogram"), ElementsAre(left, 0));
    for (const char* name : {"stats.min", "stats.max", "stats.mean"})
      EXPECT_THAT(values_of(out, name), ElementsAre(50)) << name;
    for (const char* name : {"stats.std", "stats.sharpness", "stats.difference", "stats.changed"})
      EXPECT_THAT(values_of(out, name), ElementsAre(0)) << name;
  }
}

TEST_P(Measures, AMaskOverEverythingLeavesNothingToMeasure) {
  const auto pipeline =
      start("cudatensorstats mask=0,0,100,100 histogram-bins=2 sharpness=true motion=true");
  next(*pipeline, flat(1));
  const Buffer out = next(*pipeline, flat(200));
  EXPECT_THAT(values_of(out, "stats.count"), ElementsAre(0));
  EXPECT_THAT(values_of(out, "stats.histogram"), Each(0));
  for (const char* name : {"stats.mean", "stats.sharpness", "stats.difference", "stats.changed"})
    EXPECT_THAT(values_of(out, name), ElementsAre(IsNan())) << name;
}

TEST_P(Measures, NamesABadPropertyAndItsValue) {
  const auto error = [&](const std::string& properties) {
    return error_of("cudatensorstats " + properties, flat(0).caps(), flat(0).buffer());
  };
  EXPECT_THAT(error("histogram-bins=-1"), HasSubstr("histogram-bins is -1"));
  EXPECT_THAT(error("histogram-bins=65537"), HasSubstr("limit of 65536"));
  EXPECT_THAT(error("motion-threshold=25"), HasSubstr("motion-threshold is 25"));
  for (const char* range : {"1", "2,1", "1,1", "0,inf", "1,1.0000000000000002", "-1e308,1e308"}) {
    EXPECT_THAT(error(concat("histogram-bins=8 histogram-range=", range)),
                HasSubstr(concat("histogram-range is \"", range, '"')));
  }
  for (const char* mask : {"1,2,3", "0,0,0,4", "-1,0,4,4", "0.5,0,4,4", "clock", "0,0,1,1e9"})
    EXPECT_THAT(error(concat("mask=", mask)), HasSubstr(concat("mask is \"", mask, '"')));
  std::string many;
  for (int i = 0; i < 65; ++i) many += "0,0,1,1;";
  EXPECT_THAT(error("mask=\"" + many + '"'), HasSubstr("mask has 65 rectangles"));
}

TEST_P(Measures, NamesWhatAPlainTensorCannotServe) {
  const auto error = [&](const std::string& properties) {
    return error_of("cudatensorstats " + properties, tensor_caps("uint8", "1,1,8,8"),
                    flat(0).buffer());
  };
  EXPECT_THAT(error("histogram-bins=4"), HasSubstr("set histogram-range"));
  EXPECT_THAT(error("sharpness=true"), HasSubstr("sharpness is true, which needs an image"));
  EXPECT_THAT(error("motion=true"), HasSubstr("motion is true, which needs an image"));
  EXPECT_THAT(error("mask=0,0,1,1"), HasSubstr("mask is \"0,0,1,1\", which needs an image"));
}

}  // namespace
}  // namespace cudatensor::test
