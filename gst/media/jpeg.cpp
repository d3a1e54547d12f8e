#include "gst/media/jpeg.hpp"

#include <turbojpeg.h>

#include <cstring>

#include "gst/media/exif.hpp"
#include "gst/media/libav.hpp"

namespace cudatensor::gst {
namespace {

using TurboJpeg = std::unique_ptr<void, int (*)(tjhandle)>;

// Those before the first scan.
void read_segments(Jpeg& jpeg) {
  using namespace std::string_view_literals;
  constexpr uint8_t kBaseline = 0xc0, kScan = 0xda, kMetadata = 0xe1, kFill = 0xff;
  std::optional<Orientation> in_exif, in_xmp;
  bool is_baseline = false;
  for (auto rest = jpeg.file.subspan(2); rest.size() >= 4;) {
    const uint8_t marker = rest[1];
    if (rest[0] != kFill || marker == kFill || marker == 0) {
      rest = rest.subspan(1);
      continue;
    }
    const auto body =
        rest.subspan(4, std::clamp<size_t>(AV_RB16(&rest[2]), 2, rest.size() - 2) - 2);
    const std::string_view text(reinterpret_cast<const char*>(body.data()), body.size());
    rest = rest.subspan(4 + body.size());
    if (marker == kMetadata && !in_exif && text.starts_with("Exif\0\0"sv))
      in_exif = orientation_in_exif(body.subspan(6));
    if (marker == kMetadata && !in_xmp) in_xmp = orientation_in_xmp(text);
    // The usual way to give the subsampling is with 1 × 1 for both chroma planes.
    if (marker == kBaseline)
      is_baseline = body.size() == 15 && body[10] == 0x11 && body[13] == 0x11;
    if (marker != kScan) continue;
    jpeg.suits_hardware = is_baseline && text.starts_with('\3') &&
                          memmem(rest.data(), rest.size(), "\xff\xd9", 2) != nullptr;
    break;
  }
  jpeg.orientation = in_exif.value_or(in_xmp.value_or(Orientation{}));
}

}  // namespace

std::optional<Jpeg> Jpeg::parse(std::span<const uint8_t> file) {
  const TurboJpeg turbo(tjInitDecompress(), tjDestroy);
  Size size;
  int sampling = 0;
  int colors = 0;
  if (tjDecompressHeader3(turbo.get(), file.data(), file.size(), &size.width, &size.height,
                          &sampling, &colors) != 0 ||
      colors != TJCS_YCbCr || std::max(size.width, size.height) > kMaxSide)
    return std::nullopt;
  // Pillow repeats the chroma of the others, where the kernels would interpolate it.
  const GstVideoFormat format = sampling == TJSAMP_444   ? GST_VIDEO_FORMAT_Y444
                                : size.width <= 4        ? GST_VIDEO_FORMAT_UNKNOWN
                                : sampling == TJSAMP_422 ? GST_VIDEO_FORMAT_Y42B
                                : sampling == TJSAMP_420 ? GST_VIDEO_FORMAT_I420
                                                         : GST_VIDEO_FORMAT_UNKNOWN;
  if (format == GST_VIDEO_FORMAT_UNKNOWN) return std::nullopt;

  Jpeg jpeg{file};
  gst_video_info_set_format(&jpeg.info, format, size.width, size.height);
  jpeg.info.colorimetry = {GST_VIDEO_COLOR_RANGE_0_255, GST_VIDEO_COLOR_MATRIX_BT601};
  jpeg.info.chroma_site = GST_VIDEO_CHROMA_SITE_JPEG;
  read_segments(jpeg);
  return jpeg;
}

std::optional<Decoded> Jpeg::decode() const {
  const TurboJpeg turbo(tjInitDecompress(), tjDestroy);
  auto* pixels = static_cast<uint8_t*>(g_malloc0(info.size));
  Ref buffer(gst_buffer_new_wrapped(pixels, info.size));
  uint8_t* planes[] = {pixels, pixels + info.offset[1], pixels + info.offset[2]};
  int strides[] = {info.stride[0], info.stride[1], info.stride[2]};
  if (tjDecompressToYUVPlanes(turbo.get(), file.data(), file.size(), planes, info.width, strides,
                              info.height, TJFLAG_ACCURATEDCT | TJFLAG_STOPONWARNING) != 0)
    return std::nullopt;
  return frame_of(std::move(buffer));
}

Decoded Jpeg::frame_of(Ref<GstBuffer> planes) const {
  return {std::move(planes), Ref(gst_video_info_to_caps(&info)), orientation};
}

}  // namespace cudatensor::gst
