// Beside upstream's GstAnalyticsODMtd, from GStreamer 1.24.
#include <gst/analytics/analytics.h>

#include "tests/gst/objects/fixture.hpp"

namespace cudatensor::test {
namespace {

using testing::ElementsAre;

class Detections : public FrameTest {
 protected:
  static void add(GstBuffer* frame, const char* label, const Rect& rect) {
    GstAnalyticsRelationMeta* meta = gst_buffer_get_analytics_relation_meta(frame);
    if (meta == nullptr) meta = gst_buffer_add_analytics_relation_meta(frame);
    GstAnalyticsODMtd added;
    gst_analytics_relation_meta_add_od_mtd(meta, g_quark_from_string(label), rect.x, rect.y,
                                           rect.width, rect.height, 0.5, &added);
  }

  static void detect(GstBuffer* buffer) {
    api::set_objects(buffer, 0, {{-1, 2, 2, 3}}, {0.75}, {0}, {"person"});
  }

  const std::string exporting = "cudabatch name=model ! cudaunbatch export-meta=true";
};
TEST_ON_BOTH_BACKENDS(Detections);

TEST_P(Detections, AreRegionsAndCountOnce) {
  const auto mark = [](GstBuffer* frame) {
    add(frame, "thing", {0, 1, 2, 1});
    add(frame, "face", {-1, 4, 3, 1});
  };
  for (const char* batch : {"", "cudabatch ! ", "cudabatch ! cudaunbatch ! "}) {
    const auto lines = lines_of(concat("identity name=model ! ", batch, cut),
                                {ramp({{0, 1, 2, 1}})}, mark, "tensors=image");
    EXPECT_THAT(column(lines, "/image/0/0"), Is("[[10, 11], [40, 41]]"));
    EXPECT_THAT(lines.at(1)["region"], Is(R"({"id": 1, "rect": [-1, 4, 3, 1], "label": "face"})"));
  }
}

TEST_P(Detections, AreExportedOnceWithTheirTracks) {
  pipeline = start(exporting + " ! cudabatch ! cudaunbatch export-meta=true");
  on_buffer(*pipeline, "model", [](GstBuffer* batch) {
    detect(batch);
    api::attach(batch, "objects.tracks",
                api::Tensor::wrap(std::vector<int64_t>(300, 12), {1, 300}));
  });
  pipeline->push(small, ramp());
  const Buffer frame = pipeline->pull();
  GstAnalyticsRelationMeta* meta = gst_buffer_get_analytics_relation_meta(frame.get());
  ASSERT_EQ(gst_analytics_relation_get_length(meta), 2);
  GstAnalyticsODMtd found;
  ASSERT_TRUE(gst_analytics_relation_meta_get_od_mtd(meta, 0, &found));
  Rect rect;
  float score = 0;
  gst_analytics_od_mtd_get_location(&found, &rect.x, &rect.y, &rect.width, &rect.height, &score);
  EXPECT_EQ(rect, (Rect{-1, 2, 3, 1}));
  EXPECT_EQ(score, 0.75);
  EXPECT_STREQ(g_quark_to_string(gst_analytics_od_mtd_get_obj_type(&found)), "person");

  GstAnalyticsTrackingMtd track;
  ASSERT_TRUE(gst_analytics_relation_meta_get_direct_related(
      meta, found.id, GST_ANALYTICS_REL_TYPE_RELATE_TO, gst_analytics_tracking_mtd_get_mtd_type(),
      nullptr, &track));
  guint64 number = 0;
  gst_analytics_tracking_mtd_get_info(&track, &number, nullptr, nullptr, nullptr);
  EXPECT_EQ(number, 12);
}

TEST_P(Detections, ThatWeExportedAreNotCutAgain) {
  pipeline = start(concat(exporting, " ! identity name=later ! ", cut));
  on_buffer(*pipeline, "model", detect);
  on_buffer(*pipeline, "later", [](GstBuffer* frame) { add(frame, "face", {0, 4, 2, 1}); });
  pipeline->push(small, ramp());
  const api::Tensor crops = api::Tensor::find(pipeline->pull().get());
  std::vector<std::string> labels;
  for (const api::Slot& slot : crops.slots()) labels.emplace_back(slot.region_label);
  EXPECT_THAT(labels, ElementsAre("person", "face"));
}

#if GST_CHECK_VERSION(1, 28, 0)
TEST_P(Detections, OfUpstreamsYoloDecoderAreCut) {
  SKIP_WITHOUT_ELEMENT("yolov8tensordec");
  write_file(temporary("labels"), "cat\ndog\n");
  pipeline = start(
      concat("identity name=model ! yolov8tensordec label-file=", temporary("labels"), " ! ", cut));
  on_buffer(*pipeline, "model", [&](GstBuffer* frame) {
    // One anchor: its centre and size, and a score for each class.
    api::attach(frame, "yolo-v8-out", to_device<float>({4, 5, 2, 2, 0.1, 0.9}, {1, 6, 1}));
    gst_buffer_get_tensor_meta(frame)->tensors[0]->dims_order = GST_TENSOR_DIM_ORDER_COL_MAJOR;
  });
  pipeline->push(
      small +
          ",tensors=(structure)[tensorgroups,yolo-v8-out=(/uniquelist){(caps)["
          "tensor/strided,type=float32,dims=<1,6,1>,dims-order=col-major,tensor-id=yolo-v8-out]}]",
      ramp());
  const api::Tensor crops = api::Tensor::find(pipeline->pull().get());
  EXPECT_STREQ(crops.slots().at(0).region_label, "dog");
  EXPECT_THAT(crops.slots().at(0).region, testing::FieldsAre(3, 4, 2, 2));
}
#endif

}  // namespace
}  // namespace cudatensor::test
