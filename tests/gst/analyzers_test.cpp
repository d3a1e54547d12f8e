#include <cmath>

#include "tests/gst/pipeline.hpp"

namespace cudatensor::test {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;

class Argsort : public ElementTest {
 protected:
  Buffer sort(const std::string& properties, const std::string& dims,
              const std::vector<float>& items) const {
    return convert("cudaargsort " + properties, tensor_caps("float32", dims), buffer_of(items));
  }

  std::vector<double> indices(const std::string& properties, const std::string& dims,
                              const std::vector<float>& items) const {
    return values_of(sort(properties, dims, items), "argsort.indices");
  }
};
TEST_ON_BOTH_BACKENDS(Argsort);

TEST_P(Argsort, KeepsTiesInOrderForEveryK) {
  const std::vector<double> all = {2, 4, 3, 1, 0};
  for (int k = 0; k <= 6; ++k) {
    EXPECT_EQ(indices(concat("order=descending k=", k), "5", {1, 2, 5, 4, 5}),
              std::vector(all.begin(), k == 0 || k > 5 ? all.end() : all.begin() + k));
  }
}

TEST_P(Argsort, PlacesNanAndZeros) {
  const std::vector<float> items = {1, NAN, -INFINITY, -NAN, INFINITY, -0.0F, 0};
  EXPECT_THAT(indices("", "1,7", items), ElementsAre(2, 5, 6, 0, 4, 1, 3));
  EXPECT_THAT(indices("order=descending", "1,7", items), ElementsAre(1, 3, 4, 0, 5, 6, 2));
  EXPECT_THAT(indices("order=descending nan=last", "1,7", items), ElementsAre(4, 0, 5, 6, 2, 1, 3));
}

TEST_P(Argsort, SoftmaxIsOverTheWholeRow) {
  const Buffer out = convert("cudaargsort order=descending k=3 softmax=true tensor-id=top",
                             tensor_caps("int8", "6"), buffer_of<int8_t>({1, 3, 2, 3, 0, -1}));
  EXPECT_THAT(values_of(out, "top.indices"), ElementsAre(1, 3, 2));
  EXPECT_THAT(values_of(out, "top.values"),
              Pointwise(DoubleNear(1e-5), {0.38891, 0.38891, 0.14307}));
  EXPECT_EQ(attached(out, "top.values").type, (gst::TensorType{DType::float32, {1, 3}}));
}

TEST_P(Argsort, TakesAnyAxisOrFlattens) {
  const std::vector<float> items = {5, 1, 4, 2, 6, 3};
  EXPECT_THAT(indices("axis=1", "1,2,3", items), ElementsAre(1, 0, 1, 0, 1, 0));
  const Buffer flat = sort("axis=-2 flatten=true k=4", "1,2,3", items);
  EXPECT_THAT(values_of(flat, "argsort.values"), ElementsAre(1, 2, 3, 4));
  EXPECT_EQ(attached(flat, "argsort.indices").type, (gst::TensorType{DType::int32, {1, 4}}));
  EXPECT_EQ(items_of<float>(flat), items);
}

TEST_P(Argsort, TakesEveryType) {
  for (size_t i = 0; i < kDTypeCount; ++i) {
    visit_dtype(static_cast<DType>(i), [&](auto item) {
      using Item = decltype(item);
      const Buffer out =
          convert("cudaargsort ! cudatensorstats", tensor_caps(name_of(dtype_of<Item>()), "3"),
                  buffer_of<Item>({Item(7), Item(2), Item(3)}));
      EXPECT_THAT(values_of(out, "argsort.values"), ElementsAre(2, 3, 7));
      EXPECT_THAT(values_of(out, "stats.mean"), ElementsAre(4));
      EXPECT_EQ(attached(out, "stats.max").type.dtype, dtype_of<Item>());
    });
  }
}

TEST_P(Argsort, FindsTheBrightestPixelOfRawVideo) {
  const Buffer out =
      convert("cudaargsort axis=2 flatten=true order=descending k=1", video_caps("GRAY8", 3, 2),
              buffer_of<uint8_t>({1, 2, 3, 255, 9, 5, 6, 255}));
  EXPECT_THAT(values_of(out, "argsort.indices"), ElementsAre(3));
  EXPECT_THAT(values_of(out, "argsort.values"), ElementsAre(9));
}

TEST_P(Argsort, ReadsLabelsAsPeopleSaveThemAndPostsThem) {
  write_file(temporary("labels.txt"),
             "\xEF\xBB\xBFgoldfish, Carassius\r\n\r\n007 \r\n\xC3\xA9lan\r\n\r\n");
  const auto pipeline = start("cudaargsort post-messages=true labels=" + temporary("labels.txt"));
  pipeline->push(tensor_caps("float32", "2,4"), buffer_of<float>({1, 2, 3, 4, 4, 3, 2, 1}));
  pipeline->pull();
  const auto messages = pipeline->messages(GST_MESSAGE_ELEMENT);
  ASSERT_EQ(messages.size(), 2);
  const GstStructure* second = gst_message_get_structure(messages[1].get());
  EXPECT_THAT(
      gst::take_string(gst_structure_to_string(second)),
      testing::AllOf(testing::StartsWith("cudatensor-result, source=(gint64)0, frame=(gint64)1"),
                     HasSubstr("argsort.indices=(gint64)< 3, 2, 1, 0 >")));
  const GValue* labels = gst_structure_get_value(second, "argsort.labels");
  const auto label = [&](int i) {
    return g_value_get_string(gst_value_array_get_value(labels, i));
  };
  EXPECT_STREQ(label(0), "");
  EXPECT_STREQ(label(1), "élan");
  EXPECT_STREQ(label(2), "007");
  EXPECT_STREQ(label(3), "goldfish, Carassius");
}

TEST_P(Argsort, NamesWhatIsWrong) {
  write_file(temporary("latin1.txt"), "cat\ncaf\xE9\n");
  write_file(temporary("blank.txt"), "\n");
  const Buffer four = buffer_of<float>({1, 2, 3, 4});
  const auto error = [&](const std::string& properties,
                         const std::string& caps = tensor_caps("float32", "2,2")) {
    return error_of("cudaargsort " + properties, caps, four);
  };
  EXPECT_THAT(error("axis=0"), HasSubstr("slot axis"));
  EXPECT_THAT(error("axis=2"), HasSubstr("only 2 axes"));
  EXPECT_THAT(error("k=-1"), HasSubstr("k is -1"));
  EXPECT_THAT(error("tensor=logits"), HasSubstr("no tensor named \"logits\""));
  EXPECT_THAT(error("labels=" + temporary("none.txt")), HasSubstr("none.txt"));
  EXPECT_THAT(error("labels=" + temporary("latin1.txt")), HasSubstr("line 2 of"));
  EXPECT_THAT(error("labels=" + temporary("blank.txt")), HasSubstr("is empty"));
  EXPECT_THAT(error("", tensor_caps("float32", "5")), HasSubstr("has 16 bytes"));
  EXPECT_THAT(error("", tensor_caps("float32", "0,4")), HasSubstr("positive integers"));
  EXPECT_THAT(error("", tensor_caps("float32", "1,1,1,1,1,1,1,1,4")), HasSubstr("limit of 8"));
  EXPECT_THAT(error("", tensor_caps("float32", "65536,65536")), HasSubstr("limit of 8 GiB"));
  EXPECT_THAT(error("", "tensor/strided,type=float32"), HasSubstr("need dims"));
  EXPECT_THAT(error("", tensor_caps("float32", "2,2") + ",dims-order=col-major"),
              HasSubstr("row-major"));
  const std::string gray = video_caps("GRAY8", 4, 4);
  EXPECT_THAT(error_of("cudabatch ! cudaargsort", gray, four),
              HasSubstr("needs an attached tensor"));
}

class Stats : public ElementTest {};
TEST_ON_BOTH_BACKENDS(Stats);

TEST_P(Stats, GivesNineResultsFromAnAxisOn) {
  const Buffer input = buffer_of<int16_t>({4, -2, 4, -2, 0, 0, 6, 2});
  const Buffer out = convert("cudatensorstats axis=2", tensor_caps("int16", "1,2,2,2"), input);
  const std::map<std::string, std::vector<double>> expected = {{"count", {4, 4}},
                                                               {"sum", {4, 8}},
                                                               {"sumsq", {40, 40}},
                                                               {"mean", {1, 2}},
                                                               {"std", {3, std::sqrt(6.0)}},
                                                               {"min", {-2, 0}},
                                                               {"max", {4, 6}},
                                                               {"argmin", {1, 0}},
                                                               {"argmax", {0, 2}}};
  for (const auto& [name, values] : expected)
    EXPECT_EQ(values_of(out, "stats." + name), values) << name;
  EXPECT_EQ(attached(out, "stats.count").type, (gst::TensorType{DType::int64, {1, 2}}));
  EXPECT_THAT(
      values_of(convert("cudatensorstats", tensor_caps("int16", "2,2,2"), input), "stats.sum"),
      ElementsAre(4, 8));
}

TEST_P(Stats, SumsOfRawVideoDoNotWrap) {
  const auto sum = [&](const std::string& caps) {
    return values_of(convert("cudatensorstats", caps, flat_frame_16(caps, {0xffff})), "stats.sum");
  };
  EXPECT_THAT(sum(video_caps("GRAY8", 3840, 2160)), ElementsAre(2'115'072'000));
  EXPECT_THAT(sum(video_caps("GRAY16_LE", 1920, 1080)), ElementsAre(135'893'376'000));
}

TEST_P(Stats, RawVideoKeepsItsOwnComponents) {
  const std::string caps = video_caps("P010_10LE", 6, 4);
  const Buffer out =
      convert("cudatensorstats", caps, flat_frame_16(caps, {940 << 6, 100 << 6, 600 << 6}));
  EXPECT_THAT(values_of(out, "stats.mean"), ElementsAre(940, 100, 600));
  EXPECT_THAT(values_of(out, "stats.count"), Each(24));
}

TEST_P(Stats, LeavesThePaddingOut) {
  const std::string caps = video_caps("NV12", 1920, 1080);
  for (const std::string more : {"", "layout=nhwc", "output=attach"}) {
    const Buffer out =
        convert("cudaresize preset=ultralytics dtype=uint8 " + more + " ! cudatensorstats", caps,
                flat_frame(caps, {16, 128, 128}));
    EXPECT_THAT(values_of(out, "stats.mean"), ElementsAre(0, 0, 0));
    EXPECT_THAT(values_of(out, "stats.count"), Each(640 * 360));
    EXPECT_THAT(values_of(out, "stats.argmin"), Each(140 * 640));
  }
}

TEST_P(Stats, RowsOfSlotsThatAreNotValidAreZero) {
  const auto pipeline = start(
      "cudabatch batch-size=2 ! cudaresize scale=1 ! cudatensorstats ! cudaargsort "
      "tensor=stats.mean");
  const std::string caps = video_caps("RGB", 4, 4);
  for (int i = 0; i < 3; ++i) pipeline->push(caps, flat_frame(caps, {30, 10, 20}));
  EXPECT_THAT(values_of(pipeline->pull(), "argsort.indices"), ElementsAre(1, 2, 0, 1, 2, 0));
  pipeline->end();
  const Buffer last = pipeline->pull();
  EXPECT_THAT(values_of(last, "stats.count"), ElementsAre(16, 16, 16, 0, 0, 0));
  EXPECT_THAT(values_of(last, "argsort.indices"), ElementsAre(1, 2, 0, 0, 0, 0));
}

TEST_P(Stats, ReadsBytesThatAreSplitOrMisaligned) {
  const Buffer whole = buffer_of<uint8_t>({9, 1, 0, 0, 0, 2, 0, 0, 0});
  const auto part = [&](int offset, int size) {
    return gst_buffer_copy_region(whole.get(), GST_BUFFER_COPY_MEMORY, offset, size);
  };
  for (const Buffer& bytes :
       {Buffer(part(1, 8)), Buffer(gst_buffer_append(part(1, 3), part(4, 5)))}) {
    EXPECT_THAT(
        values_of(convert("cudatensorstats", tensor_caps("int32", "2"), bytes), "stats.sum"),
        ElementsAre(3));
  }
}

}  // namespace
}  // namespace cudatensor::test
