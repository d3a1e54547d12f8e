// Slots, and the way from a box in an image to a region on its frame.
#include <gst/video/video.h>

#include <cmath>

#include "tests/gst/api/fixture.hpp"

namespace cudatensor::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::FieldsAre;
using testing::IsEmpty;
using testing::SizeIs;

class Slots : public ApiTest {
 protected:
  /// Frame 0 of the sources 0 and 5, in a batch with room for three.
  std::unique_ptr<Pipeline> two_sources(const std::string& elements) const {
    return std::make_unique<Pipeline>(
        "cudabatch name=b batch-size=3 sink_5::source-name=yard ! " + elements +
            " ! appsink name=out sync=false appsrc name=in format=time ! b.sink_0"
            " appsrc name=other format=time ! b.sink_5",
        GetParam());
  }

  Buffer feed(Pipeline& pipeline) const {
    pipeline.play().push(gray, at(0, shade(10)));
    pipeline.push(wide, at(40, flat_frame(wide, {20})), "other");
    pipeline.end();
    pipeline.end("other");
    return pipeline.pull();
  }

  const std::string wide = video_caps("GRAY8", 128, 64);
  const std::string letterbox = to_bytes + " width=32 height=32 keep-ratio=true keep-center=true";
};
TEST_ON_BOTH_BACKENDS(Slots);

TEST_P(Slots, SayWhereEachValidRowCameFrom) {
  const gint64 before = g_get_real_time();
  const api::Tensor image = api::Tensor::find(feed(*two_sources(letterbox)).get());
  EXPECT_EQ(image.dims()[0], 3);
  ASSERT_THAT(image.slots(), SizeIs(2));
  EXPECT_EQ(image.slots()[0].name, nullptr);
  const api::Slot slot = image.slots()[1];
  EXPECT_STREQ(slot.name, "yard");
  EXPECT_EQ(slot.source, 5);
  EXPECT_EQ(slot.frame, 0);
  EXPECT_FALSE(slot.discont);
  EXPECT_EQ(slot.pts, 40 * GST_MSECOND);
  EXPECT_EQ(slot.running_time, 40 * GST_MSECOND);
  EXPECT_TRUE(before <= slot.time && slot.time <= g_get_real_time());
  EXPECT_TRUE(slot.has_size && slot.has_content && slot.has_to_frame && !slot.has_region);
  EXPECT_THAT(std::pair(slot.width, slot.height), FieldsAre(128, 64));
  EXPECT_THAT(slot.content, FieldsAre(0, 8, 32, 16));
  EXPECT_THAT(slot.to_frame, ElementsAre(4, 0, 0, 0, 4, -32));
}

TEST_P(Slots, ABatchHasThoseOfItsFrames) {
  const Buffer batch = feed(*two_sources("identity"));
  const std::vector<api::Slot> frames = api::frames_of(batch.get());
  ASSERT_THAT(frames, ElementsAre(Field(&api::Slot::source, 0), Field(&api::Slot::source, 5)));
  EXPECT_STREQ(frames[1].name, "yard");
  EXPECT_THAT([&] { api::to_frame(frames[0], {}); }, IsInvalid("no to_frame"));
  EXPECT_THAT(api::frames_of(shade(0).get()), IsEmpty());
  api::Slot slot = GST_CUDA_TENSOR_SLOT_INIT;
  EXPECT_THAT([&] { api::call(gst_cuda_tensor_batch_get_slot, batch.get(), 2, &slot); },
              IsInvalid("no frame 2 among 2"));
}

TEST_P(Slots, AResultGetsItsInputsIfItsRowsAreThose) {
  const api::Tensor image = api::Tensor::find(feed(*two_sources(letterbox)).get());
  const auto sources_of = [&](const Dims& dims) {
    const api::Tensor result =
        api::Tensor::wrap(std::vector<float>(dims[0] * dims[1]), dims, image);
    std::vector<int> sources;
    for (const api::Slot& slot : result.slots()) sources.push_back(slot.source);
    return sources;
  };
  EXPECT_THAT(sources_of({3, 7}), ElementsAre(0, 5));
  EXPECT_THAT(sources_of({2, 7}), ElementsAre(0, 5));
  EXPECT_THAT(sources_of({4, 7}), testing::AllOf(SizeIs(4), Each(GST_CUDA_TENSOR_NO_SOURCE)));

  const api::Tensor row = api::Tensor::wrap(std::vector{1, 2, 3}, {3}, image_of(0));
  EXPECT_EQ(row.dims(), (Dims{1, 3}));
  EXPECT_THAT(row.slots(), ElementsAre(Field(&api::Slot::width, 64)));
}

TEST_P(Slots, WithNoTableRowsAreNumbered) {
  EXPECT_THAT(api::Tensor::wrap(std::vector{1, 2}, {2}).slots(), SizeIs(1));
  const api::Slot second = api::Tensor::wrap(std::vector{1, 2}, {2, 1}).slots().at(1);
  EXPECT_EQ(second.frame, 1);
  EXPECT_EQ(second.pts, GST_CLOCK_TIME_NONE);
  EXPECT_FALSE(second.has_size || second.has_content || second.has_to_frame);
}

TEST_P(Slots, TheStructsSizeIsHeeded) {
  const api::Tensor image = image_of(0);
  struct {
    api::Slot known;
    gint64 later_field = 42;
  } newer{{.struct_size = sizeof newer}};
  api::call(gst_cuda_tensor_get_slot, image.get(), 0, &newer.known);
  EXPECT_EQ(newer.known.width, 64);
  EXPECT_EQ(newer.later_field, 42);

  // As a program that was built before the slot had a position.
  api::Slot older{.struct_size = 168, .position = 42};
  static_assert(offsetof(api::Slot, position) == 168);
  api::call(gst_cuda_tensor_get_slot, image.get(), 0, &older);
  EXPECT_EQ(older.width, 64);
  EXPECT_EQ(older.position, 42);

  api::Slot unset{};
  EXPECT_THAT([&] { api::call(gst_cuda_tensor_get_slot, image.get(), 0, &unset); },
              IsInvalid("start from GST_CUDA_TENSOR_SLOT_INIT"));
  EXPECT_THAT([&] { api::call(gst_cuda_tensor_get_slot, image.get(), 1, &newer.known); },
              IsInvalid("no slot 1 among 1"));
  EXPECT_THAT([&] { api::call(gst_cuda_tensor_get_slot, image.get(), 0, nullptr); },
              IsInvalid("slot is NULL"));
}

TEST_P(Slots, ABoxAroundWhatTheImageShowsMapsToItsPlaceInEveryOrientation) {
  std::vector<uint8_t> pixels(128 * 64);
  for (int y = 8; y < 24; ++y) std::fill_n(&pixels[y * 128 + 20], 40, 255);
  for (const char* direction :
       {"identity", "90r", "180", "90l", "horiz", "vert", "ul-lr", "ur-ll"}) {
    const Buffer out =
        convert(concat(letterbox, " video-direction=", direction), wide, buffer_of(pixels));
    const api::Tensor image = api::Tensor::find(out.get());
    api::Box seen{32, 32, 0, 0};
    for (int i = 0; i < 32 * 32; ++i) {
      const int x = i % 32;
      const int y = i / 32;
      if (image.host_data<uint8_t>()[i] == 0) continue;
      seen = {std::fmin(seen.left, x), std::fmin(seen.top, y), std::fmax(seen.right, x + 1),
              std::fmax(seen.bottom, y + 1)};
    }
    EXPECT_THAT(api::to_frame(image.slots()[0], seen), FieldsAre(20, 8, 60, 24)) << direction;
  }
}

TEST_P(Slots, ADetectorsBoxesFeedASecondResize) {
  const auto pipeline = two_sources(letterbox + " output=attach ! identity name=detector ! " +
                                    to_bytes + " width=4 height=4 rois=true max-rois=2");
  on_buffer(*pipeline, "detector", [](GstBuffer* batch) {
    const api::Tensor image = api::Tensor::find(batch);
    const api::Slot slot = image.slots().at(1);
    api::add_region(batch, slot, api::to_frame(slot, {1, 10, 5, 12}), 7, "car");
  });
  const api::Tensor crops = api::Tensor::find(feed(*pipeline).get());
  ASSERT_THAT(crops.slots(), SizeIs(1));
  const api::Slot slot = crops.slots()[0];
  EXPECT_EQ(slot.source, 5);
  EXPECT_TRUE(slot.has_region);
  EXPECT_EQ(slot.region_id, 7);
  EXPECT_THAT(slot.region, FieldsAre(4, 8, 16, 8));
  EXPECT_THAT(std::span(crops.host_data<uint8_t>(), 16), Each(20));
}

TEST_P(Slots, ARegionIsUpstreamsMetaRoundedAndNeverNegative) {
  const Buffer frame = shade(0);
  const api::Box box{-3, 1.6, 10.4, 20};
  api::call(gst_cuda_tensor_add_region, frame.get(), nullptr, &box, 3, "face");
  const auto* meta = gst_buffer_get_video_region_of_interest_meta_id(frame.get(), 3);
  ASSERT_NE(meta, nullptr);
  EXPECT_THAT(std::tuple(meta->x, meta->y, meta->w, meta->h), FieldsAre(0, 2, 10, 18));
  EXPECT_STREQ(g_quark_to_string(meta->roi_type), "face");
}

TEST_P(Slots, ARegionNeedsABoxAndAFrame) {
  const Buffer batch(gst_cuda_tensor_make_meta_writable(feed(*two_sources("identity")).release()));
  api::Slot slot = api::frames_of(batch.get())[0];
  const api::Box box{0, 0, 1, 1};
  for (const api::Box& bad : {api::Box{2, 0, 1, 1}, {0, 0, NAN, 1}, {0, 0, 1, 1e10}})
    EXPECT_THAT([&] { api::add_region(batch.get(), slot, bad); }, IsInvalid("left, top, right"));
  EXPECT_THAT([&] { api::call(gst_cuda_tensor_add_region, batch.get(), nullptr, &box, 0, ""); },
              IsInvalid("needs a slot"));
  EXPECT_THAT([&] { api::add_region(Buffer(batch).get(), slot, box); }, IsInvalid("not writable"));
  EXPECT_THAT([&] { api::add_region(convert(to_bytes, gray, shade(0)).get(), slot, box); },
              IsInvalid("output=attach"));
  slot.frame = 9;
  EXPECT_THAT([&] { api::add_region(batch.get(), slot, box); },
              FailsAs(GST_CUDA_TENSOR_ERROR_NOT_FOUND, "no frame 9 of source 0"));
}

}  // namespace
}  // namespace cudatensor::test
