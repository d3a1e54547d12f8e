#include "gst/core/engine.hpp"
#include "kernels/resize/unpack.hpp"
#include "tests/gst/pipeline.hpp"

namespace cudatensor::test {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;

class Formats : public ElementTest {
 protected:
  std::vector<float> rgb_of(const std::string& caps, const Buffer& frame) const {
    return items_of<float>(convert("cudaresize width=1 height=1 scale=1", caps, frame));
  }
};
TEST_ON_BOTH_BACKENDS(Formats);

// [C,H,W], by libgstvideo's own reader.
std::vector<double> unpacked_by_upstream(const gst::VideoFormat& format, const Buffer& buffer) {
  const GstVideoFormatInfo& info = *format.info.finfo;
  const int bits = static_cast<int>(gst_video_format_get_info(info.unpack_format)->bits);
  const auto [width, height] = format.size();
  GstVideoFrame frame;
  gst_video_frame_map(&frame, &format.info, buffer.get(), GST_MAP_READ);
  std::vector<double> samples;
  std::vector<uint16_t> line(4 * width);
  for (int c = 0; c < format.pixels.component_count(); ++c) {
    for (int y = 0; y < height; ++y) {
      info.unpack_func(&info, GST_VIDEO_PACK_FLAG_TRUNCATE_RANGE, line.data(), frame.data,
                       frame.info.stride, 0, y, width);
      for (int x = 0; x < width; ++x) {
        const int at = 4 * x + 1 + c;
        const int value = bits == 8 ? reinterpret_cast<uint8_t*>(line.data())[at] : line[at];
        samples.push_back(value >> (bits - info.depth[c]));
      }
    }
  }
  gst_video_frame_unmap(&frame);
  return samples;
}

TEST_P(Formats, EachIsReadAsUpstreamReadsIt) {
  gst::Engine engine(device(), SIZE_MAX);
  const Ref pad(gst::take_floating(gst_pad_new("sink", GST_PAD_SINK)));
  for (const GstVideoFormat id : gst::readable_formats()) {
    const std::string caps = video_caps(gst_video_format_to_string(id), 12, 8);
    const auto format =
        std::make_shared<gst::VideoFormat>(Ref(gst_caps_from_string(caps.c_str())).get());
    const gst::VideoFrame frame(noise_frame(caps), format);
    const gst::TensorType type{unpacked_dtype(format->pixels),
                               {format->pixels.component_count(), 8, 12}};

    gst::Job job(engine, pad.get());
    const gst::SharedTensor image{"image", type, job.allocate_output(type.bytes())};
    unpack(job.read(frame), frame.visible, image.view(), job.stream());
    job.finish();
    const Buffer holder(gst_buffer_new());
    gst::attach(holder.get(), image);
    EXPECT_EQ(values_of(holder, "image"), unpacked_by_upstream(*format, frame.buffer)) << caps;
  }
}

TEST_P(Formats, OneColourIsOneRgbInEveryYuvFormat) {
  const auto pipeline = start("cudaresize width=1 height=1 scale=1");
  for (const GstVideoFormat id : gst::readable_formats()) {
    if (!GST_VIDEO_FORMAT_INFO_IS_YUV(gst_video_format_get_info(id))) continue;
    const std::string caps = video_caps(gst_video_format_to_string(id), 16, 8, "colorimetry=bt709");
    pipeline->push(caps, flat_frame(caps, {120, 90, 180}));
    EXPECT_THAT(items_of<float>(pipeline->pull()),
                Pointwise(FloatNear(0.0051), {214.32, 101.49, 40.82}))
        << caps;
  }
}

TEST_P(Formats, WhiteIs255AtAnyDepth) {
  const std::string p010 = video_caps("P010_10LE", 4, 4, "colorimetry=bt709");
  EXPECT_THAT(rgb_of(p010, flat_frame_16(p010, {940 << 6, 512 << 6, 512 << 6})),
              Each(FloatNear(255, 1e-4)));
  for (const char* format : {"GRAY16_BE", "ARGB64", "GBR_12LE", "RGB16", "BGR10A2_LE"}) {
    const std::string caps = video_caps(format, 4, 4);
    EXPECT_THAT(rgb_of(caps, flat_frame_16(caps, {0xffff, 0xffff, 0xffff})),
                Each(FloatNear(255, 1e-4)))
        << format;
  }
}

TEST_P(Formats, LimitedRangeClamps) {
  const std::string caps = video_caps("NV12", 4, 4, "colorimetry=bt709");
  EXPECT_THAT(rgb_of(caps, flat_frame(caps, {0, 128, 128})), Each(0));
  EXPECT_THAT(rgb_of(caps, flat_frame(caps, {255, 128, 128})), Each(255));
}

TEST_P(Formats, EachSourceOfABatchHasItsOwnMatrixAndRange) {
  const auto pipeline = start("cudabatch batch-size=5 ! cudaresize width=1 height=1 scale=1");
  for (const char* colorimetry : {"bt601", "bt709", "1:4:0:0", "1:3:0:0", "bt2020"}) {
    const std::string caps = video_caps("NV12", 6, 4, concat("colorimetry=(string)", colorimetry));
    pipeline->push(caps, flat_frame(caps, {120, 90, 180}));
  }
  EXPECT_THAT(
      items_of<float>(pipeline->pull()),
      Pointwise(FloatNear(0.0051), {204.09, 93.71, 44.44, 214.32, 101.49, 40.82, 192.90, 95.94,
                                    52.66, 201.89, 102.78, 49.49, 208.39, 94.39, 39.71}));
}

TEST_P(Formats, ChromaIsSampledAtItsSite) {
  // Y42B, 4x1, whose V samples are 128 and 168.
  const Buffer frame = buffer_of<uint8_t>({100, 100, 100, 100, 128, 128, 0, 0, 128, 168, 0, 0});
  const auto v_of = [&](const char* site) {
    const auto caps =
        video_caps("Y42B", 4, 1, concat("colorimetry=(string)1:4:0:0,chroma-site=", site));
    const std::vector<float> rgb = items_of<float>(convert("cudaresize scale=1", caps, frame));
    std::vector<double> v(4);
    for (int x = 0; x < 4; ++x) v[x] = (rgb[x] - 100) / 1.402;
    return v;
  };
  EXPECT_THAT(v_of("mpeg2"), Pointwise(DoubleNear(1e-3), {0, 20, 40, 40}));
  EXPECT_THAT(v_of("jpeg"), Pointwise(DoubleNear(1e-3), {0, 10, 30, 40}));
}

TEST(ChromaSite, IsTheSameOnEveryGStreamerWhateverTheCapsLeaveOut) {
  const auto is_cosited = [](int height, const char* more) {
    const Ref caps(gst_caps_from_string(video_caps("NV12", 16, height, more).c_str()));
    return gst::VideoFormat(caps.get()).color.cosited_x;
  };
  EXPECT_TRUE(is_cosited(720, "colorimetry=bt709"));
  EXPECT_FALSE(is_cosited(480, "colorimetry=bt709"));
  EXPECT_TRUE(is_cosited(480, "chroma-site=mpeg2"));
  EXPECT_FALSE(is_cosited(720, "chroma-site=jpeg"));
}

TEST_P(Formats, RowPaddingStaysOutOfTheTensor) {
  std::vector<uint8_t> padded(1356 * 300, 255);
  std::vector<uint8_t> dense;
  for (int y = 0; y < 300; ++y) {
    for (int i = 0; i < 451 * 3; ++i) dense.push_back(padded[y * 1356 + i] = (y + i) % 255);
  }
  const Buffer tensor =
      convert("cudaresize dtype=uint8 layout=nhwc", video_caps("RGB", 451, 300), buffer_of(padded));
  EXPECT_EQ(gst_buffer_get_size(tensor.get()), 405'900);
  EXPECT_EQ(items_of<uint8_t>(tensor), dense);
}

TEST_P(Formats, OddSizesKeepTheirLastRowAndColumn) {
  const std::string caps =
      video_caps("NV12", 161, 121, "colorimetry=(string)1:4:0:0,chroma-site=cosited");
  std::vector<uint8_t> bytes = items_of<uint8_t>(flat_frame(caps, {100, 128, 128}));
  bytes[120 * 164 + 160] = 120;
  bytes[122 * 164 + 60 * 164 + 2 * 80 + 1] = 178;
  EXPECT_NEAR(items_of<float>(convert("cudaresize scale=1", caps, buffer_of(bytes)))[161 * 121 - 1],
              120 + 1.402 * 50, 1e-3);

  const std::string dot = video_caps("NV12", 1, 1, "colorimetry=bt601");
  EXPECT_THAT(rgb_of(dot, flat_frame(dot, {120, 90, 180})),
              Pointwise(FloatNear(0.0051), {204.09, 93.71, 44.44}));
}

TEST_P(Formats, PlanesAreCopiedWhereverTheyLie) {
  constexpr gsize kLuma = 64 * 16;
  constexpr gsize kChroma = kLuma / 4;
  const std::string caps = video_caps("I420", 64, 16);
  const std::vector<uint8_t> dense = items_of<uint8_t>(noise_frame(caps));
  const auto frame_with = [&](std::array<gsize, GST_VIDEO_MAX_PLANES> offsets, bool is_split) {
    std::vector<uint8_t> bytes(3 * kLuma);
    std::copy_n(dense.data(), kLuma, &bytes[offsets[0]]);
    std::copy_n(&dense[kLuma], kChroma, &bytes[offsets[1]]);
    std::copy_n(&dense[kLuma + kChroma], kChroma, &bytes[offsets[2]]);
    const auto cut = is_split ? bytes.begin() + kLuma : bytes.end();
    Buffer buffer = buffer_of<uint8_t>({bytes.begin(), cut});
    if (is_split) {
      buffer = Buffer(
          gst_buffer_append(buffer.release(), buffer_of<uint8_t>({cut, bytes.end()}).release()));
    }
    gint strides[GST_VIDEO_MAX_PLANES] = {64, 32, 32};
    gst_buffer_add_video_meta_full(buffer.get(), GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_FORMAT_I420,
                                   64, 16, 3, offsets.data(), strides);
    return buffer;
  };

  gst::Engine engine(device(), SIZE_MAX);
  const Ref pad(gst::take_floating(gst_pad_new("sink", GST_PAD_SINK)));
  const auto format =
      std::make_shared<gst::VideoFormat>(Ref(gst_caps_from_string(caps.c_str())).get());
  for (const Buffer& buffer :
       {frame_with({0, kLuma, kLuma + kChroma}, false),
        frame_with({0, kLuma, kLuma + kChroma}, true),
        frame_with({7, 7 + kLuma, 7 + kLuma + kChroma}, false),
        frame_with({0, kLuma, 2 * kLuma}, false), frame_with({2 * kChroma, kChroma, 0}, false)}) {
    gst::Job job(engine, pad.get());
    const gst::VideoFrame copied = job.copy({buffer, format});
    job.finish();
    EXPECT_EQ(items_of<uint8_t>(copied.buffer), dense);
  }
}

// NV12 as a decoder gives it: a pitch of 2048, and chroma after 1088 rows. All but the picture is
// 0.
Buffer decoder_frame(const Rect& picture) {
  std::vector<uint8_t> bytes(2048 * 1088 * 3 / 2);
  for (int y = picture.y; y < picture.y + picture.height; ++y) {
    for (int x = picture.x; x < picture.x + picture.width; ++x) {
      bytes[y * 2048 + x] = 126;
      std::fill_n(&bytes[(1088 + y / 2) * 2048 + x / 2 * 2], 2, 128);
    }
  }
  Buffer buffer = buffer_of(bytes);
  gsize offsets[GST_VIDEO_MAX_PLANES] = {0, 2048 * 1088};
  gint strides[GST_VIDEO_MAX_PLANES] = {2048, 2048};
  gst_buffer_add_video_meta_full(buffer.get(), GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_FORMAT_NV12,
                                 1920, 1080, 2, offsets, strides);
  return buffer;
}

void add_crop(const Buffer& buffer, const Rect& crop) {
  GstVideoCropMeta* meta = gst_buffer_add_video_crop_meta(buffer.get());
  std::tie(meta->x, meta->y, meta->width, meta->height) =
      std::tuple(crop.x, crop.y, crop.width, crop.height);
}

TEST_P(Formats, VideoMetaAndCropMetaAreHonoured) {
  const Rect crop{101, 33, 641, 361};
  const Buffer cropped = decoder_frame(crop);
  add_crop(cropped, crop);
  for (const char* front : {"", "cudabatch ! "}) {
    for (const char* filter : {"method=bilinear", "method=bicubic antialias=true"}) {
      const auto pipeline = start(concat(front, "cudaresize width=700 height=50 scale=1 ", filter));
      pipeline->push(video_caps("NV12", 1920, 1080), decoder_frame({0, 0, 1920, 1080}));
      pipeline->push(video_caps("NV12", 641, 361), cropped);
      EXPECT_THAT(items_of<float>(pipeline->pull()), Each(FloatNear(110 * 255.0 / 219, 1e-3)));
      const Buffer second = pipeline->pull();
      EXPECT_THAT(items_of<float>(second), Each(FloatNear(110 * 255.0 / 219, 1e-3)));
      const gst::Slot slot = slots_of(second, *pipeline)[0];
      EXPECT_EQ(slot.size, crop.size());
      EXPECT_THAT(*slot.to_frame, ElementsAre(641.0 / 700, 0, 0, 0, 361.0 / 50, 0));
    }
  }
}

TEST_P(Formats, ABufferThatMissesItsCapsIsAnError) {
  const std::string caps = video_caps("NV12", 1920, 1080);
  EXPECT_THAT(error_of("cudaresize", caps, buffer_of(std::vector<uint8_t>(100))),
              HasSubstr("has 100 bytes"));
  EXPECT_THAT(error_of("cudabatch", caps, Buffer(gst_buffer_new())), HasSubstr("has 0 bytes"));

  const Buffer cut = decoder_frame({});
  gst_buffer_set_size(cut.get(), 2048 * 1200);
  EXPECT_THAT(error_of("cudaresize", caps, cut), HasSubstr("plane 1 has 229376 bytes"));
  const Buffer narrow = decoder_frame({});
  gst_buffer_get_video_meta(narrow.get())->stride[0] = 1000;
  EXPECT_THAT(error_of("cudatensorstats", caps, narrow), HasSubstr("stride of 1000"));
  const Buffer outside = decoder_frame({});
  add_crop(outside, {1000, 0, 1000, 10});
  EXPECT_THAT(error_of("cudaresize", caps, outside), HasSubstr("crop meta, 1000,0,1000,10"));
  EXPECT_THAT(error_of("cudaresize", video_caps("I420", 1920, 1080), decoder_frame({})),
              HasSubstr("does not fit its caps"));
  EXPECT_THAT(error_of("cudaresize", video_caps("GRAY8", 16385, 1), cut),
              HasSubstr("limit of 16384"));
}

}  // namespace
}  // namespace cudatensor::test
