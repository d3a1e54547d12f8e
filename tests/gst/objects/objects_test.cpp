#include <cmath>

#include "tests/gst/objects/fixture.hpp"

namespace cudatensor::test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

class Objects : public FrameTest {
 protected:
  /// Frame n gets counts[n] objects. Object i covers pixels 0 and 1 of row i, modulo 8.
  static Probe detect(const std::vector<int>& counts) {
    return [counts](GstBuffer* buffer) {
      guint index = 0;
      for (const api::Slot& frame : api::Tensor::find_frames(buffer).slots()) {
        std::vector<api::Box> boxes;
        std::vector<gint32> classes;
        for (int i = 0; i < counts.at(frame.frame); ++i) {
          boxes.push_back({0, i % 8 + 0.0, 2, i % 8 + 1.0});
          classes.push_back(i % 3);
        }
        api::set_objects(buffer, index++, boxes, std::vector(boxes.size(), 0.5F), classes,
                         {"person", "car"});
      }
    };
  }

  std::vector<Json> detected(const std::string& elements, const std::vector<int>& counts,
                             const std::string& sink = "") {
    return lines_of(elements, std::vector(counts.size(), ramp()), detect(counts), sink);
  }

  /// For each line, the greatest pixel of each object's crop.
  static Json maxima(const std::vector<Json>& lines) {
    Json all = Json::array();
    for (const Json& line : lines) all.push_back(column(line.at("objects"), "/stats.max/0"));
    return all;
  }

  static void set_two(GstBuffer* buffer) {
    api::set_objects(buffer, 0, {{1, 2, 3.1, 4}, {-1, 0, 5, 6}}, {0.25, 0.85}, {2, 0}, {"person"});
  }

  const std::string batched = "cudabatch batch-size=3 ! cudaresize output=attach name=model";
  const std::string single = "cudaresize output=attach name=model";
};
TEST_ON_BOTH_BACKENDS(Objects);

TEST_P(Objects, AreAListWithTheBestFirst) {
  for (const std::string& front :
       {batched, single, std::string("identity name=model"), std::string("cudaresize name=model"),
        std::string("cudabatch name=model")}) {
    const auto lines = lines_of(front, {ramp()}, set_two);
    ASSERT_THAT(lines, SizeIs(1)) << front;
    EXPECT_THAT(lines[0]["objects"], Is(R"([
        {"box": [-1, 0, 5, 6], "score": 0.85, "class": 0, "label": "person"},
        {"box": [1, 2, 3.1, 4], "score": 0.25, "class": 2, "label": null}])"))
        << front;
    EXPECT_THAT(lines[0]["size"], Is("[8, 8]")) << front;
    EXPECT_FALSE(lines[0].contains("objects.count"));
  }
}

TEST_P(Objects, AreTensorsOnTheirFramesSlots) {
  pipeline = start(batched + " ! cudaargsort tensor=objects.scores k=1");
  on_buffer(*pipeline, "model", detect({2, 0}));
  for (const int time : {0, 100}) pipeline->push(small, at(time, ramp()));
  pipeline->end();
  const Buffer batch = pipeline->pull();
  EXPECT_THAT(items_in<int32_t>(batch, "objects.count"), ElementsAre(2, 0, 0));
  EXPECT_EQ(api::Tensor::find(batch.get(), "objects.boxes").dims(), (Dims{3, 300, 4}));
  EXPECT_THAT(api::Tensor::find(batch.get(), "objects.classes").slots(), SizeIs(2));
  EXPECT_THAT(values_of(batch, "argsort.values"), ElementsAre(0, 0, 0));
  EXPECT_THAT(api::objects(batch.get(), 0),
              ElementsAre(FieldsAre(FieldsAre(0, 0, 2, 1), 0.5, 0, "person", -1),
                          FieldsAre(FieldsAre(0, 1, 2, 2), 0.5, 1, "car", -1)));
  EXPECT_THAT(api::objects(batch.get(), 1), IsEmpty());
  EXPECT_THAT([&] { api::objects(batch.get(), 2); }, IsInvalid("no frame 2 among 2"));
}

TEST_P(Objects, ShareTheirLineWithTheFramesResults) {
  const auto lines = detected(batched + " ! cudatensorstats", {1, 0});
  EXPECT_THAT(column(lines, "/stats.count/0"), Is("[64, 64]"));
  EXPECT_THAT(column(lines, "/objects/0/label"), Is(R"(["person", null])"));
  EXPECT_THAT(lines.at(1)["objects"], Is("[]"));

  const auto counts = detected(batched, {1, 0}, "tensors=objects.count");
  EXPECT_THAT(column(counts, "/objects.count"), Is("[1, 0]"));
  EXPECT_FALSE(counts.at(0).contains("objects"));
  EXPECT_THAT(column(lines_of("cudabatch", {ramp()}, {}, "tensors=objects"), "/objects"),
              Is("[[]]"));
}

TEST_P(Objects, HoldTheResultsOfTheirCrops) {
  for (const std::string& front : {batched, single}) {
    for (const char* output : {" output=attach", " output=tensor", " output=tensor max-rois=2"}) {
      for (const char* sink : {"", "tensors=stats.max"}) {
        const auto lines =
            detected(concat(front, " ! ", cut, output, " ! cudatensorstats"), {3, 0, 2, 0}, sink);
        EXPECT_THAT(maxima(lines), Is("[[1, 11, 21], [], [1, 11], []]")) << front << output;
        EXPECT_THAT(column(lines, "/frame"), Is("[0, 1, 2, 3]"));
      }
    }
  }
}

TEST_P(Objects, ArePostedOnTheBusAsTheyAreWritten) {
  detected(concat(batched, " ! ", cut, " max-rois=1 ! cudatensorstats post-messages=true"), {2, 0});
  const auto messages = pipeline->messages(GST_MESSAGE_ELEMENT);
  ASSERT_THAT(messages, SizeIs(2));
  const auto list_in = [&](int i) {
    return gst_structure_get_value(gst_message_get_structure(messages[i].get()), "objects");
  };
  ASSERT_EQ(gst_value_array_get_size(list_in(0)), 2);
  EXPECT_EQ(gst_value_array_get_size(list_in(1)), 0);
  const GstStructure* car = gst_value_get_structure(gst_value_array_get_value(list_in(0), 1));
  EXPECT_STREQ(gst_structure_get_string(car, "label"), "car");
  EXPECT_EQ(
      g_value_get_int64(gst_value_array_get_value(gst_structure_get_value(car, "stats.max"), 0)),
      11);
}

TEST_P(Objects, AreChosenByClassAndSize) {
  const auto maxima_with = [&](const char* choice) {
    return maxima(detected(concat(batched, " ! ", cut, ' ', choice, " ! cudatensorstats"), {3}));
  };
  EXPECT_THAT(maxima_with("roi-classes=\"car, 2\""), Is("[[null, 11, 21]]"));
  EXPECT_THAT(maxima_with("roi-min-size=1"), Is("[[1, 11, 21]]"));
  EXPECT_THAT(maxima_with("roi-min-size=2"), Is("[[null, null, null]]"));
  EXPECT_THAT(pipeline->messages(GST_MESSAGE_WARNING), IsEmpty());
  EXPECT_THAT(maxima_with("roi-classes=persn"), Is("[[null, null, null]]"));
  EXPECT_THAT(pipeline->wait_for(GST_MESSAGE_WARNING), HasSubstr("\"persn\", which is not among"));
}

TEST_P(Objects, NoneIsSkippedForWantOfRoom) {
  const auto skipped = [&](const char* options, const std::vector<int>& counts) {
    const auto lines = detected(concat(single, " ! ", cut, options, " ! cudatensorstats"), counts,
                                "tensors=stats.max");
    EXPECT_THAT(lines, SizeIs(counts.size()));
    int64_t count = 0;
    for (const Json& frame : maxima(lines)) count += std::count(frame.begin(), frame.end(), Json());
    return count;
  };
  EXPECT_EQ(skipped(" output=attach", {2, 100, 1, 1024}), 0);
  EXPECT_EQ(skipped(" output=tensor", {2, 100, 1, 1030}), 0);
  EXPECT_THAT(pipeline->messages(GST_MESSAGE_WARNING), IsEmpty());
  EXPECT_EQ(skipped(" output=attach max-rois=32 preset=none", {40}), 8);
  EXPECT_THAT(pipeline->wait_for(GST_MESSAGE_WARNING), HasSubstr("max-rois=32"));
  EXPECT_EQ(skipped(" output=attach", {1030}), 6);
  EXPECT_THAT(pipeline->wait_for(GST_MESSAGE_WARNING), HasSubstr("the limit of 1024"));
}

TEST_P(Objects, PassThroughBatchingAndUnbatching) {
  for (const char* between : {"cudabatch batch-size=2", "cudabatch batch-size=2 ! cudaunbatch",
                              "videoconvert ! video/x-raw,format=RGB",
                              "cudabatch batch-size=2 ! cudaunbatch export-meta=true"}) {
    const auto lines =
        detected(concat(single, " ! ", between, " ! ", cut, " ! cudatensorstats"), {2, 0, 1});
    EXPECT_THAT(maxima(lines), Is("[[1, 11], [], [1]]")) << between;
    EXPECT_EQ(lines.at(0)["objects"][1]["label"], "car");
  }
}

TEST_P(Objects, EachFrameKeepsItsOwnLabels) {
  const auto lines = lines_of(batched, {ramp(), ramp(), ramp()}, [](GstBuffer* batch) {
    api::set_objects(batch, 2, {{0, 0, 1, 1}}, {1}, {0}, {"cat", "dog"});
    api::set_objects(batch, 1, {{0, 0, 1, 1}}, {1}, {0}, {"car"});
    api::set_objects(batch, 0, {{0, 0, 1, 1}}, {1}, {0});
  });
  EXPECT_THAT(column(lines, "/objects/0/label"), Is(R"([null, "car", "cat"])"));
}

TEST_P(Objects, AreNotCutFromAFrameOfAnotherSize) {
  EXPECT_THAT([&] { detected(concat(single, " ! cudaresize output=video width=4 ! ", cut), {1}); },
              FailsWith("found in a frame of 8x8, and it is now 4x4"));
}

TEST_P(Objects, AreExportedAsRegionMetasOnlyOnRequest) {
  for (const bool exports : {false, true}) {
    const std::string unbatch = concat(" ! cudaunbatch export-meta=", exports);
    pipeline = start(concat(batched, unbatch, " ! cudabatch", unbatch));
    on_buffer(*pipeline, "model", set_two);
    pipeline->push(small, ramp());
    pipeline->end();
    const Buffer frame = pipeline->pull();
    ASSERT_EQ(gst_buffer_get_n_meta(frame.get(), GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE),
              2 * exports);
    if (!exports) continue;
    auto* best = gst_buffer_get_video_region_of_interest_meta_id(frame.get(), 0);
    EXPECT_THAT(std::tuple(best->x, best->y, best->w, best->h), FieldsAre(0, 0, 5, 6));
    EXPECT_STREQ(g_quark_to_string(best->roi_type), "person");
    double score = 0;
    gst_structure_get_double(gst_video_region_of_interest_meta_get_param(best, "detection"),
                             "confidence", &score);
    EXPECT_EQ(score, 0.85F);
  }
}

TEST_P(Objects, AreExportedWithTheirTracks) {
  for (const std::string& elements : {single + " ! cudatrack export-meta=true",
                                      batched + " ! cudatrack export-meta=true ! cudaunbatch"}) {
    pipeline = start(elements);
    on_buffer(*pipeline, "model", set_two);
    pipeline->push(small, ramp());
    pipeline->end();
    const Buffer frame = pipeline->pull();
    auto* best = gst_buffer_get_video_region_of_interest_meta_id(frame.get(), 0);
    ASSERT_NE(best, nullptr);
    gint64 track = 0;
    gst_structure_get_int64(gst_video_region_of_interest_meta_get_param(best, "detection"), "track",
                            &track);
    EXPECT_EQ(track, 1);
  }
}

TEST_P(Objects, WrongOnesAreNamedAndChangeNothing) {
  const Buffer frame = ramp();
  set_two(frame.get());
  const auto set = [&](api::Box box, float score, int class_id) {
    return [=, buffer = frame.get()] {
      api::set_objects(buffer, 0, {{0, 0, 1, 1}, box}, {1, score}, {0, class_id});
    };
  };
  EXPECT_THAT(set({2, 0, 1, 1}, 1, 0), IsInvalid("left, top, right and bottom"));
  EXPECT_THAT(set({0, 0, NAN, 1}, 1, 0), IsInvalid("nan"));
  EXPECT_THAT(set({0, 0, 1, 1}, INFINITY, 0), IsInvalid("score 1 is inf"));
  EXPECT_THAT(set({0, 0, 1, 1}, 1, -1), IsInvalid("class 1 is -1"));
  EXPECT_THAT(
      [&] {
        api::set_objects(frame.get(), 0, {{0, 0, 1, 1}}, {}, {0});
      },
      IsInvalid("1 boxes, 0 scores"));
  EXPECT_THAT(api::objects(frame.get(), 0), SizeIs(2));
}

TEST_P(Objects, AnApplicationMayAttachTheirTensorsFromItsDevice) {
  const auto attach_with = [&](int count, bool has_right_classes) {
    return [=, this](GstBuffer* batch) {
      const api::Tensor image = api::Tensor::find(batch);
      api::attach(batch, "objects.count", to_device<int32_t>({count}, {1}), image);
      api::attach(batch, "objects.boxes", to_device<float>({0, 3, 2, 4, 9, 9, 9, 9}, {1, 2, 4}),
                  image);
      api::attach(batch, "objects.scores", to_device<float>({0.5, 0}, {1, 2}), image);
      api::attach(batch, "objects.tracks", to_device<int64_t>({12, -1}, {1, 2}), image);
      api::attach(batch, "objects.classes", to_device<int32_t>({4, 0}, {1, 2}), image);
      if (!has_right_classes)
        api::attach(batch, "objects.classes", to_device<float>({4, 0}, {1, 2}), image);
    };
  };
  const std::string elements = concat(single, " ! ", cut, " ! cudatensorstats");
  EXPECT_THAT(
      column(lines_of(elements, {ramp()}, attach_with(1, true), "tensors=stats.max"), "/objects"),
      Is(R"([[{"box": [0, 3, 2, 4], "score": 0.5, "class": 4, "label": null, "track": 12, "stats.max": [31]}]])"));
  EXPECT_THAT([&] { lines_of(elements, {ramp()}, attach_with(3, true)); },
              FailsWith("objects.count is 3"));
  EXPECT_THAT([&] { lines_of(elements, {ramp()}, attach_with(1, false)); },
              FailsWith("objects.classes is float32[1,2]; it must be int32[1,2]"));
}

TEST_P(Objects, OtherTensorsMayStillHaveTheirPrefix) {
  EXPECT_THAT(column(lines_of("cudatensorstats tensor-id=objects", {ramp()}), "/objects.count"),
              Is("[[64]]"));
}

TEST_P(Objects, TheirPropertiesAreChecked) {
  for (const auto& [property, cause] : {std::pair("roi-margin=-1", "roi-margin is -1"),
                                        {"roi-min-size=-1", "roi-min-size is -1"},
                                        {"roi-classes=\"a,,b\"", "a class is empty"}})
    EXPECT_THAT(error_of(concat(cut, ' ', property), small, ramp()), HasSubstr(cause));
}

}  // namespace
}  // namespace cudatensor::test
