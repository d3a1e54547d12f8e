#include "gst/media/jpeg_planes.hpp"

#include <turbojpeg.h>

namespace cudatensor::gst {

std::optional<Decoded> decode_jpeg_planes(std::span<const uint8_t> file) {
  const std::unique_ptr<void, int (*)(tjhandle)> jpeg(tjInitDecompress(), tjDestroy);
  Size size;
  int sampling = 0;
  int colors = 0;
  if (tjDecompressHeader3(jpeg.get(), file.data(), file.size(), &size.width, &size.height,
                          &sampling, &colors) != 0 ||
      colors != TJCS_YCbCr)
    return std::nullopt;
  // Pillow repeats the chroma of the others, where the kernels would interpolate it.
  const GstVideoFormat format = sampling == TJSAMP_444   ? GST_VIDEO_FORMAT_Y444
                                : size.width <= 4        ? GST_VIDEO_FORMAT_UNKNOWN
                                : sampling == TJSAMP_422 ? GST_VIDEO_FORMAT_Y42B
                                : sampling == TJSAMP_420 ? GST_VIDEO_FORMAT_I420
                                                         : GST_VIDEO_FORMAT_UNKNOWN;
  if (format == GST_VIDEO_FORMAT_UNKNOWN) return std::nullopt;

  GstVideoInfo info;
  gst_video_info_set_format(&info, format, size.width, size.height);
  info.colorimetry = {GST_VIDEO_COLOR_RANGE_0_255, GST_VIDEO_COLOR_MATRIX_BT601};
  info.chroma_site = GST_VIDEO_CHROMA_SITE_JPEG;
  auto* pixels = static_cast<uint8_t*>(g_malloc0(info.size));
  Decoded frame{Ref(gst_buffer_new_wrapped(pixels, info.size)), Ref(gst_video_info_to_caps(&info))};
  uint8_t* planes[] = {pixels, pixels + info.offset[1], pixels + info.offset[2]};
  if (tjDecompressToYUVPlanes(jpeg.get(), file.data(), file.size(), planes, size.width, info.stride,
                              size.height, TJFLAG_ACCURATEDCT | TJFLAG_STOPONWARNING) != 0)
    return std::nullopt;
  return frame;
}

}  // namespace cudatensor::gst
