#include "gst/media/picture_reader.hpp"

#include <vips/vips.h>

#include <algorithm>
#include <string_view>

#include "gst/media/cursor.hpp"
#include "gst/media/exif.hpp"
#include "gst/media/jpeg.hpp"
#include "gst/media/libav.hpp"

namespace cudatensor::gst {

struct PictureKind {
  const char* name;
  const char* loader;
  size_t offset;
  std::string_view signature;
};

namespace {

using namespace std::string_view_literals;

// Only these are handed to libvips, which would also run PDF, SVG and ImageMagick's loaders.
constexpr PictureKind kKinds[] = {
    {"JPEG", "jpegload_source", 0, "\xff\xd8\xff"}, {"PNG", "pngload_source", 0, "\x89PNG"},
    {"WebP", "webpload_source", 8, "WEBP"},         {"TIFF", "tiffload_source", 0, "II*\0"sv},
    {"TIFF", "tiffload_source", 0, "MM\0*"sv},      {"TIFF", "tiffload_source", 0, "II+\0"sv},
    {"TIFF", "tiffload_source", 0, "MM\0+"sv},      {"HEIC", "heifload_source", 4, "ftyphei"},
    {"HEIF", "heifload_source", 4, "ftypmif1"},     {"AVIF", "heifload_source", 4, "ftypavif"},
};

struct Unref {
  void operator()(gpointer object) const { g_object_unref(object); }
};
template <class T>
using Owned = std::unique_ptr<T, Unref>;

void start_libvips() {
  static const bool has_started = [] {
    // It would print a line for each unknown tag.
    const auto ignore = [](const gchar*, GLogLevelFlags, const gchar*, gpointer) {};
    g_log_set_handler("VIPS", G_LOG_LEVEL_WARNING, ignore, nullptr);
    return VIPS_INIT("cudatensor") == 0;
  }();
  require(has_started, "libvips does not start");
}

// A PNG's EXIF may follow its pixels, where libvips does not look.
std::optional<Orientation> orientation_in_chunks(std::span<const uint8_t> png) {
  constexpr size_t kFrame = 12;  // A chunk's length, name and checksum.
  for (size_t at = 8, length = 0; at + kFrame <= png.size(); at += kFrame + length) {
    length = std::min<size_t>(AV_RB32(&png[at]), png.size() - at - kFrame);
    if (AV_RL32(&png[at + 4]) == GST_MAKE_FOURCC('e', 'X', 'I', 'f'))
      return orientation_in_exif(png.subspan(at + 8, length));
  }
  return std::nullopt;
}

// libvips would take its samples for RGB.
bool is_tiff_of_plain_ycbcr(Bytes& bytes) {
  constexpr uint32_t kCompression = 259, kPhotometric = 262, kOldJpeg = 6, kJpeg = 7, kYcbcr = 6;
  const auto read = [&](int64_t offset, std::span<uint8_t> to) { bytes.read(offset, to); };
  if (!bytes.size() || tiff_tag(read, kPhotometric) != kYcbcr) return false;
  const std::optional<uint32_t> compression = tiff_tag(read, kCompression);
  return compression != kOldJpeg && compression != kJpeg;
}

// How a row of the picture's samples becomes one of a format that GStreamer names.
struct RowFormat {
  explicit RowFormat(const VipsImage& image)
      : bands(image.Bands),
        is_cmyk(image.Type == VIPS_INTERPRETATION_CMYK && bands >= 4),
        is_deep(image.BandFmt == VIPS_FORMAT_USHORT) {
    const bool is_gray = bands < 3;
    format = is_deep   ? is_gray ? GST_VIDEO_FORMAT_GRAY16_LE : GST_VIDEO_FORMAT_RGBA64_LE
             : is_gray ? GST_VIDEO_FORMAT_GRAY8
             : bands == 3 || is_cmyk ? GST_VIDEO_FORMAT_RGB
                                     : GST_VIDEO_FORMAT_RGBA;
    channels = static_cast<int>(gst_video_format_get_info(format)->n_components);
  }

  template <class Sample>
  void convert(const Sample* from, Sample* to, int width) const {
    constexpr uint32_t kFull = std::numeric_limits<Sample>::max();
    if (!is_cmyk && bands == channels) return void(std::copy_n(from, width * bands, to));
    for (int x = 0; x < width; ++x, from += bands) {
      for (int c = 0; c < channels; ++c) {
        // As in Pillow, inks only multiply, and no profile is applied.
        *to++ = c == 3 && (bands == 3 || is_cmyk) ? kFull
                : is_cmyk ? ((kFull - from[c]) * (kFull - from[3]) + kFull / 2) / kFull
                          : from[c];
      }
    }
  }

  int bands;
  bool is_cmyk;
  bool is_deep;
  GstVideoFormat format;
  int channels;
};

class PictureReader final : public Reader {
 public:
  PictureReader(const PictureKind& kind, Bytes& bytes, bool animates)
      : kind_(kind), cursor_(bytes) {
    const auto read = +[](VipsSourceCustom*, void* to, gint64 count, Cursor* own) -> gint64 {
      return own->read(to, count);
    };
    const auto seek = +[](VipsSourceCustom*, gint64 offset, int whence, Cursor* own) -> gint64 {
      return own->seek(offset, whence);
    };
    g_signal_connect(source_.get(), "read", G_CALLBACK(read), &cursor_);
    g_signal_connect(source_.get(), "seek", G_CALLBACK(seek), &cursor_);
    require(vips_type_find("VipsOperation", kind.loader) != 0, "it is a ", kind.name,
            " picture, and this libvips has no loader for those");
    load(false);
    size_ = {image_->Xsize, image_->Ysize};
    check_size("its header", "the picture", size_);
    require(image_->Coding == VIPS_CODING_NONE && image_->Type != VIPS_INTERPRETATION_LAB &&
                (image_->BandFmt == VIPS_FORMAT_UCHAR || image_->BandFmt == VIPS_FORMAT_USHORT),
            "it is a ", kind.name,
            " picture whose samples are not 8 or 16 bits of gray, RGB or CMYK");
    orientation_ = find_orientation();
    if (animates && vips_image_get_n_pages(image_.get()) > 1) find_times();
    facts_.is_picture = starts_.size() == 1;
  }

  std::optional<Decoded> next() override {
    if (page_ == starts_.size()) return std::nullopt;
    Decoded frame = decode();
    frame.time = starts_[page_++];
    if (facts_.duration)
      frame.duration = (page_ < starts_.size() ? starts_[page_] : *facts_.duration) - frame.time;
    return frame;
  }

  void seek(int64_t time, bool /*to_key_frame*/) override {
    page_ = std::ranges::upper_bound(starts_, std::max<int64_t>(time, 0)) - starts_.begin() - 1;
    if (facts_.duration && time >= *facts_.duration) page_ = starts_.size();
    load(!facts_.is_picture);
  }

  FrameIndex index() override {
    FrameIndex all{.end = facts_.duration.value_or(0)};
    for (const int64_t start : starts_) all.frames.push_back({start, all.frames.empty()});
    return all;
  }

 private:
  // It reads the header alone. The pages of an animation come one below the other.
  void load(bool with_all_pages) {
    VipsImage* image = nullptr;
    region_.reset();
    check(vips_call(kind_.loader, source_.get(), &image, "access", VIPS_ACCESS_SEQUENTIAL,
                    "fail_on", VIPS_FAIL_ON_TRUNCATED, with_all_pages ? "n" : nullptr, -1,
                    nullptr));
    image_.reset(image);
    region_.reset(vips_region_new(image));
  }

  // Where Pillow looks for it.
  Orientation find_orientation() {
    const auto has = [&](const char* field) {
      return vips_image_get_typeof(image_.get(), field) != 0;
    };
    const int number = vips_image_get_orientation(image_.get());
    if (number != 1 || has("exif-ifd0-Orientation")) return orientation_of_exif(number);
    if (const auto late =
            kind_.name == "PNG"sv ? orientation_in_chunks(whole_file()) : std::nullopt)
      return *late;
    const void* xmp = nullptr;
    size_t size = 0;
    if (!has(VIPS_META_XMP_NAME) ||
        vips_image_get_blob(image_.get(), VIPS_META_XMP_NAME, &xmp, &size) != 0)
      return {};
    return orientation_in_xmp({static_cast<const char*>(xmp), size}).value_or(Orientation{});
  }

  std::span<const uint8_t> whole_file() {
    size_t size = 0;
    const void* file = vips_source_map(VIPS_SOURCE(source_.get()), &size);
    check(file == nullptr ? -1 : 0);
    return {static_cast<const uint8_t*>(file), size};
  }

  void find_times() {
    int* delays = nullptr;
    int count = 0;
    if (vips_image_get_typeof(image_.get(), "delay") == 0) return;
    check(vips_image_get_array_int(image_.get(), "delay", &delays, &count));
    for (int i = 0; i < count; ++i)
      starts_.push_back(starts_.back() + std::max<int64_t>(delays[i], 1) * GST_MSECOND);
    facts_.duration = starts_.back();
    starts_.pop_back();
    load(true);
  }

  Decoded decode() {
    if (const auto jpeg = kind_.name == "JPEG"sv ? Jpeg::parse(whole_file()) : std::nullopt) {
      if (std::optional<Decoded> planes = jpeg->decode()) return *std::move(planes);
    }
    const RowFormat row(*image_);
    GstVideoInfo info;
    gst_video_info_set_format(&info, row.format, size_.width, size_.height);
    auto* pixels = static_cast<uint8_t*>(g_malloc0(info.size));
    Decoded frame{Ref(gst_buffer_new_wrapped(pixels, info.size)),
                  Ref(gst_video_info_to_caps(&info)), orientation_};
    constexpr int kStrip = 16;
    const int top = static_cast<int>(page_) * size_.height;
    for (int y = 0; y < size_.height; ++y, pixels += info.stride[0]) {
      const VipsRect strip{0, top + y, size_.width, std::min(kStrip, size_.height - y)};
      if (y % kStrip == 0) check(vips_region_prepare(region_.get(), &strip));
      const VipsPel* samples = VIPS_REGION_ADDR(region_.get(), 0, top + y);
      row.is_deep ? row.convert(reinterpret_cast<const uint16_t*>(samples),
                                reinterpret_cast<uint16_t*>(pixels), size_.width)
                  : row.convert(samples, pixels, size_.width);
    }
    return frame;
  }

  // All threads share libvips's text of the error, so it cannot be quoted.
  void check(int status) const {
    cursor_.check();
    if (status == 0) return;
    vips_error_clear();
    throw InvalidArgument(
        concat("it is a ", kind_.name, " picture that is truncated, damaged or of a rare variant"));
  }

  const PictureKind& kind_;
  Cursor cursor_;
  Owned<VipsSourceCustom> source_{vips_source_custom_new()};
  Owned<VipsImage> image_;
  Owned<VipsRegion> region_;
  Size size_;
  Orientation orientation_;
  std::vector<int64_t> starts_{0};
  size_t page_ = 0;
};

}  // namespace

const PictureKind* picture_kind_of(std::span<const uint8_t> head, Bytes& bytes) {
  const std::string_view text(reinterpret_cast<const char*>(head.data()), head.size());
  const auto* kind = std::ranges::find_if(kKinds, [&](const PictureKind& own) {
    return text.size() > own.offset && text.substr(own.offset).starts_with(own.signature);
  });
  if (kind == std::end(kKinds)) return nullptr;
  return kind->name == "TIFF"sv && is_tiff_of_plain_ycbcr(bytes) ? nullptr : kind;
}

std::unique_ptr<Reader> open_picture(const PictureKind& kind, Bytes& bytes, bool animates) {
  start_libvips();
  return std::make_unique<PictureReader>(kind, bytes, animates);
}

}  // namespace cudatensor::gst
