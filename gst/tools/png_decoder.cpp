#include "gst/tools/png_decoder.hpp"

#include <gst/tag/tag.h>
#include <png.h>

#include <algorithm>

#include "gst/tools/chain.hpp"
#include "tensor/error.hpp"

namespace cudatensor::gst {
namespace {

class Reader {
 public:
  explicit Reader(std::span<const uint8_t> file) : unread_(file) {
    png_set_read_fn(png, this, supply);
  }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() { png_destroy_read_struct(&png, &info, nullptr); }

  /// libpng jumps out of `calls` if one fails, so nothing in there may need destroying.
  template <class Calls>
  void attempt(const Calls& calls) {
    if (setjmp(png_jmpbuf(png)) != 0)
      throw InvalidArgument(concat("it is truncated or damaged (", error_, ')'));
    calls();
  }

  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail, ignore);
  png_infop info = png_create_info_struct(png);

 private:
  static void supply(png_structp png, png_bytep to, size_t count) {
    auto& unread = static_cast<Reader*>(png_get_io_ptr(png))->unread_;
    if (count > unread.size()) png_error(png, "the file ends too soon");
    std::copy_n(unread.begin(), count, to);
    unread = unread.subspan(count);
  }

  static void fail(png_structp png, const char* message) {
    static_cast<Reader*>(png_get_error_ptr(png))->error_ = message;
    png_longjmp(png, 1);
  }

  static void ignore(png_structp /*png*/, const char* /*warning*/) {}

  std::span<const uint8_t> unread_;
  std::string error_;
};

// Asks libpng for one of the layouts that GStreamer names.
GstVideoFormat choose_format(const Reader& reader) {
  const bool is_deep = png_get_bit_depth(reader.png, reader.info) == 16;
  png_set_expand(reader.png);
  png_set_strip_alpha(reader.png);
  if ((png_get_color_type(reader.png, reader.info) & PNG_COLOR_MASK_COLOR) == 0)
    return is_deep ? GST_VIDEO_FORMAT_GRAY16_BE : GST_VIDEO_FORMAT_GRAY8;
  if (!is_deep) return GST_VIDEO_FORMAT_RGB;
  png_set_filler(reader.png, 0xffff, PNG_FILLER_AFTER);
  return GST_VIDEO_FORMAT_RGBA64_BE;
}

Orientation exif_orientation(const Reader& reader) {
  png_uint_32 size = 0;
  png_bytep bytes = nullptr;
  if (png_get_eXIf_1(reader.png, reader.info, &size, &bytes) == 0) return {};
  const Ref exif(gst_buffer_new_memdup(bytes, size));
  const Ref tags(gst_tag_list_from_exif_buffer_with_tiff_header(exif.get()));
  return tags ? tagged_orientation(tags.get()).value_or(Orientation{}) : Orientation{};
}

}  // namespace

VideoFrame decode_png(std::span<const uint8_t> file) {
  Reader reader(file);
  reader.attempt([&] { png_read_info(reader.png, reader.info); });
  const Size size{static_cast<int>(png_get_image_width(reader.png, reader.info)),
                  static_cast<int>(png_get_image_height(reader.png, reader.info))};
  check_size("its header", "the picture", size);

  GstVideoInfo video;
  gst_video_info_set_format(&video, choose_format(reader), size.width, size.height);
  auto* pixels = static_cast<png_bytep>(g_malloc(video.size));
  Ref buffer(gst_buffer_new_wrapped(pixels, video.size));
  std::vector<png_bytep> rows(size.height);
  for (size_t y = 0; y < rows.size(); ++y) rows[y] = pixels + y * video.stride[0];
  reader.attempt([&] {
    png_read_image(reader.png, rows.data());
    png_read_end(reader.png, reader.info);
  });
  const Ref caps(gst_video_info_to_caps(&video));
  return {std::move(buffer), std::make_shared<const VideoFormat>(caps.get()),
          exif_orientation(reader)};
}

}  // namespace cudatensor::gst
