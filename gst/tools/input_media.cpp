#include "gst/tools/input_media.hpp"

#include <filesystem>

#include "gst/core/text.hpp"

namespace cudatensor::gst {
namespace {

// It holds no file descriptor, so a batch may have any number.
class MappedBytes final : public Bytes {
 public:
  explicit MappedBytes(const std::string& path) {
    std::error_code cause;
    const std::filesystem::file_status status = std::filesystem::status(path, cause);
    require(!cause, cause.message());
    require(std::filesystem::is_regular_file(status), "it is not a file");
    g_autoptr(GError) error = nullptr;
    file_.reset(g_mapped_file_new(path.c_str(), FALSE, &error));
    if (!file_) throw FileError(error->message);
  }

  size_t read(int64_t offset, std::span<uint8_t> to) override {
    const int64_t count = std::clamp<int64_t>(length() - offset, 0, std::ssize(to));
    if (count > 0) std::copy_n(g_mapped_file_get_contents(file_.get()) + offset, count, to.data());
    return count;
  }

  std::optional<int64_t> size() const override { return length(); }

 private:
  int64_t length() const { return static_cast<int64_t>(g_mapped_file_get_length(file_.get())); }

  std::unique_ptr<GMappedFile, void (*)(GMappedFile*)> file_{nullptr, g_mapped_file_unref};
};

}  // namespace

InputMedia::InputMedia(const std::string& path, size_t index)
    : path_(path),
      // JSON would show all bytes that are not UTF-8 alike.
      slot_{.name = share_text(g_utf8_validate(path.c_str(), -1, nullptr) ? path : printable(path)),
            .frame = static_cast<int64_t>(index)} {
  open();
  is_picture_ = reader_->facts().is_picture;
  if (is_picture_) picture_ = decode();
  // A batch of videos must not all hold a decoder.
  reader_.reset();
  bytes_.reset();
}

void InputMedia::open() {
  bytes_ = std::make_unique<MappedBytes>(path_);
  reader_ = Reader::open(*bytes_, {.path = std::filesystem::absolute(path_), .animates = false});
}

std::optional<VideoFrame> InputMedia::next() {
  if (is_picture_) return std::exchange(picture_, std::nullopt);
  if (!reader_) open();
  return decode();
}

std::optional<VideoFrame> InputMedia::decode() {
  std::optional<Decoded> frame = reader_->next();
  require(frame || !reader_->facts().is_damaged, kDamaged);
  if (!frame) return std::nullopt;
  slot_.time = g_get_real_time();
  if (!origin_) origin_ = frame->time;
  if (!is_picture_) slot_.position = frame->time - *origin_;
  return VideoFrame(std::move(frame->buffer),
                    std::make_shared<const VideoFormat>(frame->caps.get()), frame->orientation,
                    slot_);
}

}  // namespace cudatensor::gst
