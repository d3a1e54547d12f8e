#include "gst/tools/codecs.hpp"

#include <gst/video/video.h>

#include "gst/tools/chain.hpp"

namespace cudatensor::gst {
namespace {

constexpr int kJpegBlock = 8;

std::string encoder_for(Encoding encoding, bool is_gray, int jpeg_quality) {
  if (encoding == Encoding::png) return "pngenc";
  const std::string jpeg = concat("jpegenc idct-method=islow quality=", jpeg_quality);
  // Given RGB, jpegenc stores RGB. Readers expect JFIF's full-range BT.601.
  return is_gray ? jpeg
                 : "cudaresize backend=cpu ! "
                   "video/x-raw,format=I420,colorimetry=1:4:0:0,chroma-site=jpeg ! " +
                       jpeg;
}

}  // namespace

std::optional<Encoding> encoding_for(const std::string& path) {
  const std::string extension = extension_of(path);
  if (extension == ".jpg" || extension == ".jpeg") return Encoding::jpeg;
  if (extension == ".png") return Encoding::png;
  return std::nullopt;
}

std::string encode(const AnyConstTensor& pixels, Encoding encoding, int jpeg_quality) {
  const bool is_gray = pixels.size(2) == 1;
  const GstVideoFormat format = is_gray ? GST_VIDEO_FORMAT_GRAY8 : GST_VIDEO_FORMAT_RGB;
  GstVideoInfo info;
  gst_video_info_set_format(&info, format, pixels.size(1), pixels.size(0));
  // GStreamer pads its rows, and libjpeg reads on to the end of a block.
  Ref frame(gst_buffer_new_and_alloc(info.size + kJpegBlock));
  gst_buffer_memset(frame.get(), 0, 0, info.size + kJpegBlock);
  for (int64_t y = 0; y < pixels.size(0); ++y) {
    gst_buffer_fill(frame.get(), y * info.stride[0], pixels.slice(0, y, y + 1).data(),
                    pixels.stride(0));
  }

  Chain encoder(encoder_for(encoding, is_gray, jpeg_quality));
  const Ref<GstBuffer> file =
      encoder.convert(Ref(gst_video_info_to_caps(&info)).get(), std::move(frame)).buffer;
  std::string bytes(gst_buffer_get_size(file.get()), '\0');
  gst_buffer_extract(file.get(), 0, bytes.data(), bytes.size());
  return bytes;
}

}  // namespace cudatensor::gst
