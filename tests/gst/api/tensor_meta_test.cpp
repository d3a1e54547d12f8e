// Beside upstream's GstTensorMeta, from GStreamer 1.26.
#include <gst/analytics/analytics.h>

#include <nlohmann/json.hpp>

#include "tests/gst/api/fixture.hpp"

namespace cudatensor::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

/// Adds a tensor as onnxinference does: in a meta of its own, where GStreamer allows several.
GstTensor& infer(GstBuffer* frame, const char* id, GstTensorDataType type,
                 const std::vector<gsize>& dims, Buffer data) {
  GstTensor** entries = g_new(GstTensor*, 1);
  GstTensor& entry = *(entries[0] = gst_tensor_alloc(dims.size()));
  entry.id = g_quark_from_string(id);
  entry.data_type = type;
  entry.data = data.release();
  std::copy(dims.begin(), dims.end(), entry.dims);
  gst_tensor_meta_set(gst_buffer_add_tensor_meta(frame), 1, entries);
  return entry;
}

/// Null if the buffer's first GstTensorMeta has none of that name.
const GstTensor* entry_in(const Buffer& buffer, const char* id) {
  GstTensorMeta* meta = gst_buffer_get_tensor_meta(buffer.get());
  const int index = meta ? gst_tensor_meta_get_index_from_id(meta, g_quark_from_string(id)) : -1;
  return index >= 0 ? gst_tensor_meta_get(meta, index) : nullptr;
}

template <class T>
std::vector<T> entry_items(const Buffer& buffer, const char* id) {
  const GstTensor* entry = entry_in(buffer, id);
  if (entry == nullptr) throw Error(concat("the GstTensorMeta has no ", id));
  return items_of<T>(Buffer::share(entry->data));
}

class TensorMeta : public ApiTest {
 protected:
  Buffer inferred(const std::vector<gsize>& dims = {1, 4}) const {
    Buffer frame = shade(3);
    infer(frame.get(), "logits", GST_TENSOR_DATA_TYPE_FLOAT32, dims,
          buffer_of<float>({1, 4, 2, 3}));
    return frame;
  }

  /// Feeds `frame` in behind the appsrc, whose own copy would lose the meta on 1.26. It stays
  /// shared, so an element that attaches has to copy it.
  std::unique_ptr<Pipeline> feed(const std::string& elements, const Buffer& frame) const {
    auto pipeline = start(elements);
    const auto substitute = [](GstPad* /*pad*/, GstPadProbeInfo* info, gpointer instead) {
      gst_buffer_replace(reinterpret_cast<GstBuffer**>(&info->data), GST_BUFFER(instead));
      return GST_PAD_PROBE_OK;
    };
    gst_pad_add_probe(pipeline->pad("in", "src").get(), GST_PAD_PROBE_TYPE_BUFFER, substitute,
                      Buffer(frame).release(),
                      reinterpret_cast<GDestroyNotify>(gst_mini_object_unref));
    pipeline->push(gray, shade(0));
    return pipeline;
  }

  std::string error_from(const std::string& elements, const Buffer& frame) const {
    return feed(elements, frame)->wait_for(GST_MESSAGE_ERROR);
  }

  const std::string top_two = "cudaargsort tensor=logits order=descending k=2";
};
TEST_ON_BOTH_BACKENDS(TensorMeta);

TEST_P(TensorMeta, IsReadByBothAnalyzersAndPassedOn) {
  const Buffer out = feed(top_two + " ! cudatensorstats tensor=logits", inferred())->pull();
  EXPECT_THAT(values_of(out, "argsort.indices"), ElementsAre(1, 3));
  EXPECT_THAT(values_of(out, "stats.mean"), ElementsAre(2.5));
  EXPECT_THAT(entry_items<float>(out, "logits"), ElementsAre(1, 4, 2, 3));
}

TEST_P(TensorMeta, ShowsOurResults) {
  const Buffer out = feed(top_two, inferred({4}))->pull();
  const GstTensor* indices = entry_in(out, "argsort.indices");
  ASSERT_NE(indices, nullptr);
  EXPECT_EQ(indices->data_type, GST_TENSOR_DATA_TYPE_INT32);
  EXPECT_EQ(indices->dims_order, GST_TENSOR_DIM_ORDER_ROW_MAJOR);
  EXPECT_THAT(std::span(indices->dims, indices->num_dims), ElementsAre(1, 2));
  EXPECT_THAT(entry_items<int32_t>(out, "argsort.indices"), ElementsAre(1, 3));
  EXPECT_THAT(entry_items<float>(out, "argsort.values"), ElementsAre(4, 3));
}

TEST_P(TensorMeta, EveryTypeKeepsItsMeaning) {
  const std::pair<GstTensorDataType, std::string> types[] = {
      {GST_TENSOR_DATA_TYPE_INT8, "int8"},       {GST_TENSOR_DATA_TYPE_UINT8, "uint8"},
      {GST_TENSOR_DATA_TYPE_INT16, "int16"},     {GST_TENSOR_DATA_TYPE_UINT16, "uint16"},
      {GST_TENSOR_DATA_TYPE_INT32, "int32"},     {GST_TENSOR_DATA_TYPE_UINT32, "uint32"},
      {GST_TENSOR_DATA_TYPE_INT64, "int64"},     {GST_TENSOR_DATA_TYPE_UINT64, "uint64"},
      {GST_TENSOR_DATA_TYPE_FLOAT16, "float16"}, {GST_TENSOR_DATA_TYPE_BFLOAT16, "bfloat16"},
      {GST_TENSOR_DATA_TYPE_FLOAT32, "float32"}, {GST_TENSOR_DATA_TYPE_FLOAT64, "float64"}};
  for (const auto& [type, name] : types) {
    const int bits = std::stoi(name.substr(name.find_first_of("1368")));
    const Buffer frame = shade(0);
    infer(frame.get(), "logits", type, {1, 8}, buffer_of(std::vector<char>(bits)));
    const Buffer out = feed(top_two, frame)->pull();
    EXPECT_EQ(name_of(attached(out, "argsort.values").type.dtype), name);
    EXPECT_EQ(entry_in(out, "argsort.values")->data_type, type);
  }
}

TEST_P(TensorMeta, AColMajorLabelOnBytesInCOrderIsNotHeeded) {
  const Buffer frame = shade(0);
  infer(frame.get(), "boxes", GST_TENSOR_DATA_TYPE_UINT8, {1, 2, 3},
        buffer_of<uint8_t>({1, 2, 3, 10, 20, 30}))
      .dims_order = GST_TENSOR_DIM_ORDER_COL_MAJOR;
  EXPECT_THAT(values_of(feed("cudatensorstats tensor=boxes axis=2", frame)->pull(), "stats.sum"),
              ElementsAre(6, 60));
}

TEST_P(TensorMeta, TheNewestOfANameWinsWhoeverAttachedIt) {
  const Buffer frame = inferred();
  api::attach(frame.get(), "logits", api::Tensor::wrap(std::vector<float>{5}, {1}));
  EXPECT_THAT(items_in<float>(frame, "logits"), ElementsAre(5));
  EXPECT_THAT(entry_items<float>(frame, "logits"), ElementsAre(5));
  infer(frame.get(), "logits", GST_TENSOR_DATA_TYPE_FLOAT32, {1}, buffer_of<float>({6}));
  EXPECT_THAT(items_in<float>(frame, "logits"), ElementsAre(6));
  EXPECT_THAT(names_in(frame), ElementsAre("logits"));
}

TEST_P(TensorMeta, OurTensorsKeepTheirPlaceAndSlots) {
  const Buffer out = feed(to_bytes + " output=attach", inferred())->pull();
  EXPECT_THAT(names_in(out), ElementsAre("image", "logits"));
  const api::Tensor image = api::Tensor::find(out.get());
  EXPECT_EQ(gst_cuda_tensor_get_data(image.get()), attached(out, "image").view().data());
  EXPECT_EQ(image.layout(), GST_CUDA_TENSOR_LAYOUT_NCHW);
  EXPECT_TRUE(image.slots().at(0).has_to_frame);
  EXPECT_THAT(entry_items<uint8_t>(out, "image"), Each(3));
}

TEST_P(TensorMeta, SurvivesAResizeAndIsWrittenByTheSink) {
  const auto pipeline =
      feed(to_bytes + " ! cudatensorsink tensors=logits location=" + temporary("out"), inferred());
  pipeline->end();
  pipeline->wait_for_end();
  EXPECT_EQ(read_json_lines(temporary("out")).at(0)["logits"], nlohmann::json({1, 4, 2, 3}));
}

TEST_P(TensorMeta, EachFrameOfABatchGetsItsOwnRowAndKeepsUpstreams) {
  const auto pipeline =
      start("cudabatch batch-size=2 ! " + to_bytes + " output=attach ! cudatensorstats" +
            " ! cudaunbatch name=u u.src_0 ! appsink name=out sync=false async=false");
  pipeline->push(gray, shade(9));
  pipeline->push(gray, inferred());
  EXPECT_THAT(entry_items<double>(pipeline->pull(), "stats.mean"), ElementsAre(9));
  const Buffer second = pipeline->pull();
  EXPECT_THAT(entry_items<double>(second, "stats.mean"), ElementsAre(3));
  EXPECT_THAT(entry_items<float>(second, "logits"), ElementsAre(1, 4, 2, 3));
}

TEST_P(TensorMeta, WhatCannotBeReadIsNamed) {
  EXPECT_THAT(
      error_from(top_two, inferred({1, 5})),
      HasSubstr("\"logits\" of the GstTensorMeta: it has 16 bytes, and float32[1,5] needs"));
  EXPECT_THAT(error_from(top_two, inferred({G_MAXSIZE, 4})), HasSubstr("negative size"));
  EXPECT_THAT(error_from("cudaargsort tensor=scores", inferred()),
              HasSubstr("it has payload, logits"));
  const Buffer nibbles = shade(0);
  infer(nibbles.get(), "logits", GST_TENSOR_DATA_TYPE_INT4, {2}, buffer_of<char>({0}));
  EXPECT_THAT(error_from(top_two, nibbles), HasSubstr("not an integer or a float of 8 to 64"));
}

TEST_P(TensorMeta, UpstreamsDecoderReadsWhatAModelAttached) {
  if (!gst_registry_check_feature_version(gst_registry_get(), "classifiertensordecoder", 1, 28, 0))
    GTEST_SKIP() << "it needs the classifiertensordecoder of GStreamer 1.28";
  constexpr const char* kId = "classification-generic-softmaxed-out";
  write_file(temporary("labels"), "cat\ndog\n");
  const auto pipeline =
      start("identity name=model ! classifiertensordecoder labels-file=" + temporary("labels"));
  on_buffer(*pipeline, "model", [&](GstBuffer* frame) {
    api::attach(frame, kId, to_device<float>({0.25, 0.75}, {1, 2}));
  });
  pipeline->push(
      concat(
          gray, R"(,tensors=(structure)[tensorgroups,)", kId,
          R"(=(/uniquelist){(caps)[tensor/strided,type=float32,dims=<1,2>,dims-order=row-major,)",
          "tensor-id=", kId, "]}]"),
      shade(0));
  const Buffer out = pipeline->pull();
  GstAnalyticsClsMtd found;
  gpointer state = nullptr;
  ASSERT_TRUE(gst_analytics_relation_meta_iterate(gst_buffer_get_analytics_relation_meta(out.get()),
                                                  &state, gst_analytics_cls_mtd_get_mtd_type(),
                                                  &found));
  EXPECT_STREQ(g_quark_to_string(gst_analytics_cls_mtd_get_quark(&found, 0)), "dog");
  EXPECT_EQ(gst_analytics_cls_mtd_get_level(&found, 0), 0.75);
}

}  // namespace
}  // namespace cudatensor::test
