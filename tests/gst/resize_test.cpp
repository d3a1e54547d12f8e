#include "tests/gst/pipeline.hpp"

namespace cudatensor::test {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;
using testing::ElementsAreArray;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;

class Resize : public ElementTest {
 protected:
  gst::Slot slot_for(const std::string& properties, const std::string& caps,
                     const char* orientation = nullptr) const {
    const auto pipeline = start("cudaresize dtype=uint8 color=gray " + properties);
    if (orientation != nullptr) pipeline->tag_orientation(orientation);
    pipeline->push(caps, flat_frame(caps, {}));
    const Buffer tensor = pipeline->pull();
    return slots_of(tensor, *pipeline)[0];
  }

  const std::string six_caps = video_caps("GRAY8", 3, 2);
  const Buffer six = buffer_of<uint8_t>({1, 2, 3, 0, 4, 5, 6, 0});
};
TEST_ON_BOTH_BACKENDS(Resize);

TEST_P(Resize, InterpolatesAtHalfPixels) {
  const auto values = items_of<float>(convert("cudaresize width=4 height=4 color=gray scale=1",
                                              video_caps("GRAY8", 2, 2),
                                              buffer_of<uint8_t>({1, 2, 0, 0, 3, 4, 0, 0})));
  EXPECT_THAT(std::span(values).first(4), Pointwise(testing::Eq(), {1.0, 1.25, 1.75, 2.0}));
}

TEST_P(Resize, HasEachFilter) {
  std::vector<uint8_t> comb(16);
  for (int x = 0; x < 16; x += 4) comb[x] = 255;
  const auto shrunk = [&](const std::string& filter) {
    return items_of<float>(convert("cudaresize width=4 height=1 color=gray scale=1 " + filter,
                                   video_caps("GRAY8", 16, 1), buffer_of(comb)));
  };
  EXPECT_THAT(shrunk(""), Each(0));
  EXPECT_THAT(shrunk("antialias=true"), Pointwise(FloatNear(1e-3), {72.857, 63.75, 63.75, 45.536}));
  EXPECT_THAT(shrunk("method=nearest crop=2,0,12,1"), ElementsAre(0, 0, 0, 255));
  EXPECT_THAT(shrunk("method=bicubic crop=0,0,8,1"), ElementsAre(127.5, 0, 255 * 0.59375, 0));
}

TEST_P(Resize, LaysOutAndTypesTheTensor) {
  const std::string caps = video_caps("RGB", 2, 1);
  const Buffer frame = buffer_of<uint8_t>({10, 20, 30, 40, 50, 60, 0, 0});
  const auto pipeline = start(
      "cudaresize width=2 height=2 keep-ratio=true color=bgr layout=nhwc dtype=float16 scale=1 "
      "pad-value=1,2,3 mean=0,0,1 std=2");
  pipeline->push(caps, frame);
  const auto halves = items_of<Float16>(pipeline->pull());
  EXPECT_THAT(std::vector<float>(halves.begin(), halves.end()),
              ElementsAre(15, 10, 4.5, 30, 25, 19.5, 0.5, 1, 1, 0.5, 1, 1));
  EXPECT_EQ(pipeline->caps(),
            "tensor/strided, type=(string)float16, dims=(int)< 1, 2, 2, 3 >, "
            "dims-order=(string)row-major");

  const auto brains = items_of<BFloat16>(convert("cudaresize dtype=bfloat16 scale=1", caps, frame));
  EXPECT_THAT(std::vector<float>(brains.begin(), brains.end()),
              ElementsAre(10, 40, 20, 50, 30, 60));
}

TEST_P(Resize, UltralyticsPadsWithGray) {
  const std::string caps = video_caps("RGB", 1920, 1080);
  const auto values = items_of<float>(
      convert("cudaresize preset=ultralytics", caps, flat_frame(caps, {255, 255, 255})));
  ASSERT_EQ(values.size(), 3 * 640 * 640);
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t row = i / 640 % 640;
    ASSERT_NEAR(values[i], row < 140 || row >= 500 ? 0.447059 : 1, 1e-6) << i;
  }
}

TEST_P(Resize, PresetsNormalise) {
  const std::string caps = video_caps("RGB", 320, 240);
  const auto first_pixel = [&](const std::string& preset, std::array<int, 3> rgb) {
    const auto values =
        items_of<float>(convert("cudaresize preset=" + preset, caps, flat_frame(caps, rgb)));
    return std::vector{values[0], values[values.size() / 3], values[values.size() / 3 * 2]};
  };
  EXPECT_THAT(first_pixel("imagenet", {255, 255, 255}),
              Pointwise(FloatNear(1e-5), {2.248908, 2.428571, 2.64}));
  EXPECT_THAT(first_pixel("clip", {0, 0, 0}),
              Pointwise(FloatNear(1e-5), {-1.792263, -1.752097, -1.480220}));
  EXPECT_THAT(first_pixel("yolox", {1, 2, 3}), ElementsAre(3, 2, 1));
}

TEST_P(Resize, APropertyWinsOverThePresetInAnyOrder) {
  const std::string caps = video_caps("GRAY8", 200, 100);
  EXPECT_EQ(slot_for("width=320 keep-center=false preset=ultralytics", caps).content,
            (Rect{0, 0, 320, 160}));
  EXPECT_EQ(slot_for("preset=ultralytics width=320 keep-center=false", caps).content,
            (Rect{0, 0, 320, 160}));
  EXPECT_EQ(slot_for("preset=imagenet keep-ratio=true mean=0 std=1", caps).content,
            (Rect{0, 0, 224, 112}));

  const auto pipeline = start("cudaresize name=r preset=yolox");
  pipeline->set("r", "preset", "clip");
  int width = 0;
  gboolean keep_ratio = TRUE;
  g_object_get(pipeline->element("r"), "width", &width, "keep-ratio", &keep_ratio, nullptr);
  EXPECT_EQ(width, 224);
  EXPECT_FALSE(keep_ratio);
}

TEST_P(Resize, RecordsWhereThePictureLies) {
  const std::string fit = "keep-ratio=true keep-center=true ";
  const gst::Slot slot = slot_for(fit + "width=1280 height=1280", video_caps("GRAY8", 3775, 1571));
  EXPECT_EQ(slot.size, (Size{3775, 1571}));
  EXPECT_EQ(slot.content, (Rect{0, 373, 1280, 533}));
  const Affine& m = *slot.to_frame;
  EXPECT_THAT((std::vector{m[2], m[4] * 373 + m[5], m[0] * 1280 + m[2], m[4] * 906 + m[5]}),
              Pointwise(DoubleNear(1e-9), {0, 0, 3775, 1571}));

  const auto content = [&](const std::string& more, const std::string& caps,
                           const char* orientation = nullptr) {
    return *slot_for(fit + "width=640 height=640 " + more, caps, orientation).content;
  };
  EXPECT_EQ(content("", video_caps("GRAY8", 1366, 768)).height, 360);
  EXPECT_EQ(content("", video_caps("GRAY8", 2688, 1520)).height, 362);
  EXPECT_EQ(content("rounding=floor", video_caps("GRAY8", 1366, 768)).height, 359);
  EXPECT_EQ(content("rounding=floor", video_caps("GRAY8", 2688, 1520)).height, 361);
  EXPECT_EQ(content("", video_caps("GRAY8", 1920, 1080), "rotate-90"), (Rect{140, 0, 360, 640}));
  EXPECT_EQ(content("", video_caps("GRAY8", 704, 480, "pixel-aspect-ratio=40/33")).size(),
            (Size{640, 360}));
  EXPECT_EQ(content("upscale=false", video_caps("GRAY8", 64, 48)), (Rect{288, 296, 64, 48}));
  EXPECT_EQ(content("short-side=320", video_caps("GRAY8", 60, 20)), (Rect{0, 160, 640, 320}));
}

TEST_P(Resize, TurnsByTheTagOrTheProperty) {
  const std::vector<std::tuple<const char*, std::string, std::vector<uint8_t>>> cases = {
      {"rotate-0", "identity", {1, 2, 3, 4, 5, 6}},
      {"rotate-90", "90r", {4, 1, 5, 2, 6, 3}},
      {"rotate-180", "180", {6, 5, 4, 3, 2, 1}},
      {"rotate-270", "90l", {3, 6, 2, 5, 1, 4}},
      {"flip-rotate-0", "horiz", {3, 2, 1, 6, 5, 4}},
      {"flip-rotate-180", "vert", {4, 5, 6, 1, 2, 3}},
      {"flip-rotate-270", "ul-lr", {1, 4, 2, 5, 3, 6}},
      {"flip-rotate-90", "ur-ll", {6, 3, 5, 2, 4, 1}}};
  const auto turned = [&](const std::string& elements, const char* tag) {
    const auto pipeline = start(elements + " dtype=uint8 color=gray");
    pipeline->tag_orientation(tag);
    pipeline->push(six_caps, six);
    return items_of<uint8_t>(pipeline->pull());
  };
  for (const auto& [tag, direction, expected] : cases) {
    EXPECT_EQ(turned("cudaresize", tag), expected) << tag;
    EXPECT_EQ(turned("cudabatch ! cudaresize", tag), expected) << tag;
    EXPECT_EQ(turned("cudaresize video-direction=" + direction, "rotate-180"), expected)
        << direction;
  }
}

TEST_P(Resize, ANewFrameSizeKeepsTheShapeAndLeavesNoOldPicture) {
  const auto pipeline = start("cudaresize keep-ratio=true dtype=uint8 color=gray");
  const std::string square = video_caps("GRAY8", 4, 4);
  const std::string wide = video_caps("GRAY8", 8, 2);
  for (int i = 0; i < 3; ++i) {
    pipeline->push(square, flat_frame(square, {200}));
    const Buffer tensor = pipeline->pull();
    EXPECT_THAT(items_of<uint8_t>(tensor), Each(200));
    EXPECT_EQ(slots_of(tensor, *pipeline)[0].size, (Size{4, 4}));
  }
  const std::string caps_before = pipeline->caps();
  pipeline->push(wide, flat_frame(wide, {9}));
  const Buffer tensor = pipeline->pull();
  EXPECT_EQ(pipeline->caps(), caps_before);
  EXPECT_THAT(items_of<uint8_t>(tensor),
              ElementsAreArray({9, 9, 9, 9, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}));
  const gst::Slot slot = slots_of(tensor, *pipeline)[0];
  EXPECT_EQ(slot.frame, 3);
  EXPECT_EQ(slot.size, (Size{8, 2}));
  EXPECT_EQ(slot.content, (Rect{0, 0, 4, 1}));
}

TEST_P(Resize, FollowsAPropertyThatChangesWhilePlaying) {
  const auto pipeline = start("cudaresize name=r width=1 height=1 color=gray scale=1");
  pipeline->push(six_caps, six);
  EXPECT_THAT(items_of<float>(pipeline->pull()), ElementsAre(3.5));
  pipeline->set("r", "width", "3");
  pipeline->push(six_caps, six);
  EXPECT_THAT(items_of<float>(pipeline->pull()), ElementsAre(2.5, 3.5, 4.5));
  EXPECT_THAT(pipeline->caps(), HasSubstr("< 1, 1, 1, 3 >"));
}

TEST_P(Resize, NamesABadProperty) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"width=16385", "width is 16385; it must be from 0 to the limit of 16384"},
      {"height=-1", "height is -1"},
      {"mean=1,2", "mean is \"1,2\""},
      {"mean=1,2,3 color=gray", "with color=gray"},
      {"preset=imagenet color=gray", "the preset normalises three channels"},
      {"preset=clip color=gray mean=0.5", "the preset normalises three channels"},
      {"std=1,0,1", "std is \"1,0,1\""},
      {"std=nan", "\"nan\" is not a finite number"},
      {"pad-value=gray", "pad-value is \"gray\""},
      {"pad-value=256", "from 0 to 255"},
      {"scale=0", "scale is 0"},
      {"crop=1,2,3", "crop is \"1,2,3\""},
      {"crop=2,0,2,2", "not within the 3x2 frame"},
      {"max-rois=1025", "limit of 1024"},
      {"rois=true output=video", "rois needs"},
      {"width=16384 height=16384 rois=true", "limit of 8 GiB"},
      {"dtype=uint8 ! tensor/strided,type=float32", "downstream does not take"}};
  for (const auto& [properties, cause] : cases) {
    EXPECT_THAT(error_of("cudaresize " + properties, six_caps, six), HasSubstr(cause));
  }
}

class Regions : public ElementTest {
 protected:
  // Pixel (x, y) is 10 y + x.
  static Buffer frame_with(const std::vector<Rect>& regions) {
    std::vector<uint8_t> pixels(64);
    for (int i = 0; i < 64; ++i) pixels[i] = i / 8 * 10 + i % 8;
    Buffer buffer = at(0, buffer_of(pixels));
    int id = 100;
    for (const Rect& r : regions) {
      gst_buffer_add_video_region_of_interest_meta(buffer.get(), "thing", r.x, r.y, r.width,
                                                   r.height)
          ->id = id++;
    }
    return buffer;
  }

  const std::string caps = video_caps("GRAY8", 8, 8);
  const std::string cropper =
      "cudaresize rois=true width=2 height=1 dtype=uint8 color=gray pad-value=99 method=nearest ";
};
TEST_ON_BOTH_BACKENDS(Regions);

TEST_P(Regions, AreClippedToTheFrameAndEmptyOnesArePadding) {
  for (const char* front : {"", "cudabatch ! "}) {
    const auto pipeline = start(front + cropper + "max-rois=6");
    pipeline->push(
        caps,
        frame_with({{1, 2, 2, 1}, {6, 7, 50, 50}, {-3, 4, 5, 1}, {3, 3, 0, 2}, {20, 0, 4, 4}}));
    const Buffer tensor = pipeline->pull();
    EXPECT_THAT(items_of<uint8_t>(tensor),
                ElementsAre(21, 22, 76, 77, 40, 41, 99, 99, 99, 99, 0, 0));
    const auto slots = slots_of(tensor, *pipeline);
    ASSERT_EQ(slots.size(), 5);
    EXPECT_EQ(slots[1].region, (gst::Region{101, {6, 7, 50, 50}}));
    EXPECT_THAT(*slots[1].to_frame, ElementsAre(1, 0, 6, 0, 1, 7));
    EXPECT_EQ(slots[3].content, Rect{});
    EXPECT_FALSE(slots[3].to_frame);
  }
}

TEST_P(Regions, PastTheMaximumGoIntoFurtherBuffers) {
  const auto pipeline = start("cudatensorstats ! " + cropper + "max-rois=2");
  pipeline->push(caps, frame_with({{0, 0, 2, 1}, {0, 1, 2, 1}, {0, 2, 2, 1}}));
  pipeline->end();
  const std::vector<Buffer> tensors = pipeline->pull_all();
  ASSERT_EQ(tensors.size(), 2);
  EXPECT_THAT(items_of<uint8_t>(tensors[0]), ElementsAre(0, 1, 10, 11));
  EXPECT_THAT(items_of<uint8_t>(tensors[1]), ElementsAre(20, 21, 0, 0));
  EXPECT_TRUE(gst::attached_tensors(tensors[0].get()).empty());
}

TEST_P(Regions, NoneGiveAGap) {
  const auto pipeline = start(cropper + "name=r");
  std::atomic<int> gaps = 0;
  const auto count = [](GstPad*, GstPadProbeInfo* info, gpointer counter) {
    *static_cast<std::atomic<int>*>(counter) += GST_EVENT_TYPE(info->data) == GST_EVENT_GAP ? 1 : 0;
    return GST_PAD_PROBE_OK;
  };
  gst_pad_add_probe(pipeline->pad("r", "src").get(), GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, count,
                    &gaps, nullptr);
  pipeline->push(caps, frame_with({}));
  pipeline->end();
  EXPECT_TRUE(pipeline->pull_all().empty());
  EXPECT_EQ(gaps, 1);
}

TEST_P(Regions, AttachedDropTheExcessWithAWarning) {
  const auto pipeline = start(cropper + "max-rois=1 output=attach ! cudatensorstats");
  pipeline->push(caps, frame_with({{0, 1, 2, 1}, {0, 2, 2, 1}}));
  pipeline->push(caps, frame_with({}));
  EXPECT_THAT(values_of(pipeline->pull(), "image"), ElementsAre(10, 11));
  EXPECT_THAT(pipeline->wait_for(GST_MESSAGE_WARNING), HasSubstr("max-rois=1"));
  const Buffer bare = pipeline->pull();
  EXPECT_TRUE(attached(bare, "stats.count").slots->empty());
  EXPECT_THAT(values_of(bare, "stats.count"), ElementsAre(0));
}

}  // namespace
}  // namespace cudatensor::test
