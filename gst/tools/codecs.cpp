#include "gst/tools/codecs.hpp"

#include <gst/base/gsttypefindhelper.h>

#include <filesystem>
#include <map>
#include <set>

#include "gst/tools/chain.hpp"
#include "gst/tools/png_decoder.hpp"

namespace cudatensor::gst {
namespace {

namespace fs = std::filesystem;

constexpr int kJpegBlock = 8;

// Not decodebin: it loses EXIF orientation on 1.22, and its choice differs between machines.
std::string decoder_for(const std::string& media_type) {
  static const std::map<std::string, std::string> decoders = {
      {"image/jpeg", "jpegparse ! jpegdec idct-method=islow"},
      {"image/webp", "webpdec"},
      {"image/x-portable-bitmap", "pnmdec"},
      {"image/x-portable-graymap", "pnmdec"},
      {"image/x-portable-pixmap", "pnmdec"},
      // The converter looks colours up in a palette, and passes all else through.
      {"image/bmp", "avdec_bmp ! videoconvert ! capsfilter caps=video/x-raw,format=BGR"},
      {"image/tiff", "avdec_tiff"},
  };
  const auto found = decoders.find(media_type);
  require(found != decoders.end(), "it is ", media_type,
          ", not a JPEG, PNG, WebP, BMP, TIFF or PNM picture");
  return found->second;
}

std::string encoder_for(Encoding encoding, bool is_gray, int jpeg_quality) {
  if (encoding == Encoding::png) return "pngenc";
  const std::string jpeg = concat("jpegenc idct-method=islow quality=", jpeg_quality);
  // Given RGB, jpegenc stores RGB. Readers expect JFIF's full-range BT.601.
  return is_gray ? jpeg
                 : "cudaresize backend=cpu ! "
                   "video/x-raw,format=I420,colorimetry=1:4:0:0,chroma-site=jpeg ! " +
                       jpeg;
}

using Bytes = std::unique_ptr<GBytes, decltype(&g_bytes_unref)>;

Bytes map_file(const std::string& path) {
  std::error_code cause;
  const fs::file_status status = fs::status(path, cause);
  require(!cause, cause.message());
  require(fs::is_regular_file(status), "it is not a file");
  g_autoptr(GError) error = nullptr;
  g_autoptr(GMappedFile) file = g_mapped_file_new(path.c_str(), FALSE, &error);
  if (file == nullptr) throw FileError(error->message);
  require(g_mapped_file_get_length(file) > 0, "it is empty");
  return {g_mapped_file_get_bytes(file), g_bytes_unref};
}

}  // namespace

std::string extension_of(const std::string& path) {
  return take_string(g_ascii_strdown(fs::path(path).extension().c_str(), -1));
}

bool is_picture_name(const std::string& path) {
  static const std::set<std::string> extensions = {
      ".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg",
      ".jxl",  ".mpo", ".pbm", ".pgm",  ".png",  ".pnm",  ".ppm", ".tif", ".tiff", ".webp"};
  return extensions.contains(extension_of(path));
}

std::optional<Encoding> encoding_for(const std::string& path) {
  const std::string extension = extension_of(path);
  if (extension == ".jpg" || extension == ".jpeg") return Encoding::jpeg;
  if (extension == ".png") return Encoding::png;
  return std::nullopt;
}

VideoFrame decode(const std::string& path) {
  const Bytes file = map_file(path);
  size_t length = 0;
  const auto* bytes = static_cast<const uint8_t*>(g_bytes_get_data(file.get(), &length));
  const Ref type(gst_type_find_helper_for_data(nullptr, bytes, length, nullptr));
  require(static_cast<bool>(type), "it is not a picture");
  const GstStructure* header = gst_caps_get_structure(type.get(), 0);
  if (gst_structure_has_name(header, "image/png")) return decode_png({bytes, length});
  // libav would take a BMP that lacks its last bytes for one without row padding, and skew it.
  require(!gst_structure_has_name(header, "image/bmp") || GST_READ_UINT32_LE(bytes + 2) <= length,
          "it is truncated");

  Chain decoder(decoder_for(gst_structure_get_name(header)));
  // Before the decoder allocates what the header claims.
  if (Size size; gst_structure_get(header, "width", G_TYPE_INT, &size.width, "height", G_TYPE_INT,
                                   &size.height, nullptr)) {
    check_size("its header", "the picture", size);
  }
  const auto [pixels, caps, orientation] =
      decoder.convert(type.get(), Ref(gst_buffer_new_wrapped_bytes(file.get())));
  return {pixels, std::make_shared<const VideoFormat>(caps.get()), orientation};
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
