#include "gst/core/video_format.hpp"

#include <algorithm>
#include <sstream>
#include <string_view>

#include "gst/core/ref.hpp"
#include "tensor/error.hpp"

namespace cudatensor::gst {
namespace {

// Named one by one, because libgstvideo's tables misdescribe some of the others. Where upstream has
// the choice, it takes the earliest.
constexpr const char* kReadable =
    "NV12 I420 YV12 NV21 NV16 NV61 NV24 Y42B Y444 YUY2 UYVY YVYU VYUY "
    "RGB BGR RGBx BGRx xRGB xBGR RGBA BGRA ARGB ABGR RGBP BGRP GBR GBRA "
    "P010_10LE P010_10BE P012_LE P012_BE P016_LE P016_BE "
    "I420_10LE I420_10BE I420_12LE I420_12BE I422_10LE I422_10BE I422_12LE I422_12BE "
    "Y444_10LE Y444_10BE Y444_12LE Y444_12BE Y444_16LE Y444_16BE "
    "GBR_10LE GBR_10BE GBR_12LE GBR_12BE GBR_16LE GBR_16BE GBRA_10LE GBRA_10BE GBRA_12LE GBRA_12BE "
    "ARGB64 ARGB64_LE ARGB64_BE RGBA64_LE RGBA64_BE BGRA64_LE BGRA64_BE ABGR64_LE ABGR64_BE "
    "AYUV VUYA AYUV64 v308 IYU2 A420 AV12 A420_10LE A422_10LE A444_10LE Y41B YUV9 YVU9 "
    "Y210 Y212_LE Y410 Y412_LE RGB10A2_LE BGR10A2_LE RGB16 BGR16 RGB15 BGR15 "
    "GRAY8 GRAY10_LE16 GRAY16_LE GRAY16_BE";

// Formats whose offsets or shifts the tables leave out or get wrong.
struct Correction {
  std::string_view name;
  int word_bytes;
  int offsets[3];
  int shifts[3];
};

constexpr Correction kCorrections[] = {
    {"VYUY", 1, {1, 2, 0}, {0, 0, 0}},         {"BGR16", 2, {0, 0, 0}, {0, 5, 11}},
    {"BGR15", 2, {0, 0, 0}, {0, 5, 10}},       {"Y210", 2, {0, 1, 3}, {6, 6, 6}},
    {"Y212_LE", 2, {0, 1, 3}, {4, 4, 4}},      {"Y412_LE", 2, {1, 0, 2}, {4, 4, 4}},
    {"Y410", 4, {0, 0, 0}, {10, 0, 20}},       {"RGB10A2_LE", 4, {0, 0, 0}, {0, 10, 20}},
    {"BGR10A2_LE", 4, {0, 0, 0}, {20, 10, 0}},
};

PixelFormat describe(const GstVideoFormatInfo& info) {
  const auto* correction = std::find_if(std::begin(kCorrections), std::end(kCorrections),
                                        [&](const Correction& c) { return c.name == info.name; });
  const bool corrected = correction != std::end(kCorrections);

  PixelFormat format;
  format.model = GST_VIDEO_FORMAT_INFO_IS_YUV(&info)   ? ColorModel::yuv
                 : GST_VIDEO_FORMAT_INFO_IS_RGB(&info) ? ColorModel::rgb
                                                       : ColorModel::gray;
  format.word_bytes = corrected ? correction->word_bytes : info.depth[0] == 8 ? 1 : 2;
  format.big_endian = std::string_view(info.name).ends_with("BE");
  for (int c = 0; c < format.component_count(); ++c) {
    const auto field = [c](const auto& values) { return static_cast<int>(values[c]); };
    format.components[c] = {
        .plane = field(info.plane),
        // Rounded up, because for P010 and its kin the tables count words, and elsewhere bytes.
        .offset =
            corrected ? correction->offsets[c] : divide_up(field(info.poffset), format.word_bytes),
        .step = field(info.pixel_stride) / format.word_bytes,
        .log2_subsampling_x = field(info.w_sub),
        .log2_subsampling_y = field(info.h_sub),
        .depth = field(info.depth),
        .shift = corrected ? correction->shifts[c] : field(info.shift)};
  }
  return format;
}

// As GStreamer 1.28 reads it. 1.22 discards the site of caps that have no colorimetry, and gives no
// default to those that have.
GstVideoChromaSite chroma_site_of(const GstCaps* caps, int height) {
  const char* given = gst_structure_get_string(gst_caps_get_structure(caps, 0), "chroma-site");
  const GstVideoChromaSite site = gst_video_chroma_site_from_string(given != nullptr ? given : "");
  if (site != GST_VIDEO_CHROMA_SITE_UNKNOWN) return site;
  return height > 576 ? GST_VIDEO_CHROMA_SITE_MPEG2 : GST_VIDEO_CHROMA_SITE_JPEG;
}

ColorSpace describe_color(const GstVideoInfo& info) {
  const GstVideoColorRange range = info.colorimetry.range;
  ColorSpace color{
      .full_range = range == GST_VIDEO_COLOR_RANGE_0_255 ||
                    (range == GST_VIDEO_COLOR_RANGE_UNKNOWN && !GST_VIDEO_INFO_IS_YUV(&info)),
      .cosited_x = (info.chroma_site & GST_VIDEO_CHROMA_SITE_H_COSITED) != 0,
      .cosited_y = (info.chroma_site & GST_VIDEO_CHROMA_SITE_V_COSITED) != 0};
  if (info.colorimetry.transfer == GST_VIDEO_TRANSFER_ARIB_STD_B67) color.transfer = Transfer::hlg;
  if (info.colorimetry.transfer == GST_VIDEO_TRANSFER_SMPTE2084) color.transfer = Transfer::pq;
  color.has_wide_gamut = info.colorimetry.primaries != GST_VIDEO_COLOR_PRIMARIES_BT709;
  gst_video_color_matrix_get_Kr_Kb(info.colorimetry.matrix, &color.kr, &color.kb);
  return color;
}

}  // namespace

const std::vector<GstVideoFormat>& readable_formats() {
  static const std::vector<GstVideoFormat> formats = [] {
    std::vector<GstVideoFormat> known;
    std::istringstream names(kReadable);
    for (std::string name; names >> name;) {
      const GstVideoFormat format = gst_video_format_from_string(name.c_str());
      if (format != GST_VIDEO_FORMAT_UNKNOWN) known.push_back(format);
    }
    return known;
  }();
  return formats;
}

VideoFormat::VideoFormat(const GstCaps* caps) {
  Size claimed;
  gst_structure_get(gst_caps_get_structure(caps, 0), "width", G_TYPE_INT, &claimed.width, "height",
                    G_TYPE_INT, &claimed.height, nullptr);
  check_size("caps", "the frame", claimed);
  const std::vector<GstVideoFormat>& readable = readable_formats();
  require(gst_video_info_from_caps(&info, caps) &&
              std::find(readable.begin(), readable.end(), info.finfo->format) != readable.end(),
          "cannot read video with the caps ", to_string(caps));
  info.chroma_site = chroma_site_of(caps, info.height);
  pixels = describe(*info.finfo);
  color = describe_color(info);
}

std::optional<Orientation> orientation_of(GstVideoOrientationMethod method) {
  switch (method) {
    case GST_VIDEO_ORIENTATION_IDENTITY: return Orientation{};
    case GST_VIDEO_ORIENTATION_90R: return Orientation{.mirror_y = true, .transpose = true};
    case GST_VIDEO_ORIENTATION_180: return Orientation{.mirror_x = true, .mirror_y = true};
    case GST_VIDEO_ORIENTATION_90L: return Orientation{.mirror_x = true, .transpose = true};
    case GST_VIDEO_ORIENTATION_HORIZ: return Orientation{.mirror_x = true};
    case GST_VIDEO_ORIENTATION_VERT: return Orientation{.mirror_y = true};
    case GST_VIDEO_ORIENTATION_UL_LR: return Orientation{.transpose = true};
    case GST_VIDEO_ORIENTATION_UR_LL: return Orientation{true, true, true};
    default: return std::nullopt;
  }
}

}  // namespace cudatensor::gst
