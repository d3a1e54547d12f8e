#include "gst/elements/analyze/match/gallery.hpp"

#include <utility>

#include "tensor/files.hpp"

namespace cudatensor::gst {
namespace {

using namespace std::chrono_literals;

// More than the step of the clock that the kernel stamps files with.
constexpr auto kStampStep = 20ms;
// An unusable file that has not changed for so long is not being written.
constexpr auto kPatience = 2s;

AnyConstTensor rows_of(std::span<const float> items, int64_t width) {
  const int64_t count = std::ssize(items);
  require(count % width == 0, count, " numbers do not make whole rows of ", width);
  return {items.data(), DType::float32, {count / width, width}};
}

}  // namespace

LiveGallery::LiveGallery(std::string path, Stream stream)
    : path_(std::move(path)), stream_(std::move(stream)), seen_(version()), gallery_(read()) {}

LiveGallery::Version LiveGallery::version() const {
  std::error_code absent;  // That is a version too, and read() says what is wrong with it.
  const auto written = std::filesystem::last_write_time(path_, absent);
  return {std::filesystem::file_size(path_, absent), written,
          written > decltype(written)::clock::now() - kStampStep};
}

Gallery LiveGallery::read() const try {
  HostTensor file = read_npy(path_);
  const Shape shape = file.view.shape();
  require(shape.rank() > 0, "it holds one number, and no rows");
  const int first = shape.rank() == 1 ? 0 : 1;
  const int64_t width = shape.axes(first, shape.rank()).count();
  if (shape.rank() != 2) {
    file = dense_on_host(file.view, Stream(Device::cpu()));
    file.view = file.view.reshape({shape.axes(0, first).count(), width});
  }
  Gallery gallery(width, file.view.dtype(), stream_);
  gallery.append(file.view);
  return gallery;
} catch (const InvalidArgument& error) {
  throw FileError(concat(path_, " is not a usable gallery: ", error.what()));
}

void LiveGallery::reload() {
  Gallery next = read();
  if (!version().is_like(seen_)) return;  // It was written meanwhile, so the rows may be a mix.
  const std::lock_guard lock(mutex_);
  require(next.width() == gallery_.width(), "the gallery ", path_, " had rows of ",
          gallery_.width(), " items, and now has rows of ", next.width());
  next.append(rows_of(appended_, next.width()));
  gallery_ = std::move(next);
}

std::optional<std::string> LiveGallery::refresh() {
  if (const Version now = version(); !now.is_like(seen_) || now.is_fresh != seen_.is_fresh) {
    seen_ = now;
    trouble_.reset();
    try {
      reload();
    } catch (const FileError& error) {
      trouble_ = {error.what(), Clock::now()};
    }
  }
  if (!trouble_ || Clock::now() - trouble_->since < kPatience) return std::nullopt;
  return std::exchange(trouble_, std::nullopt)->cause;
}

int64_t LiveGallery::size() const {
  const std::lock_guard lock(mutex_);
  return gallery_.size();
}

int64_t LiveGallery::append(std::span<const float> items) {
  const std::lock_guard lock(mutex_);
  const int64_t first = gallery_.size();
  gallery_.append(rows_of(items, gallery_.width()));
  appended_.insert(appended_.end(), items.begin(), items.end());
  return first;
}

void LiveGallery::score(const AnyConstTensor& queries, Metric metric,
                        const AnyTensor& scores) const {
  const std::lock_guard lock(mutex_);
  require(queries.size(1) == gallery_.width(), "the gallery ", path_, " has rows of ",
          gallery_.width(), " items, and a slot of the tensor has ", queries.size(1));
  gallery_.score(queries, metric, scores);
}

}  // namespace cudatensor::gst
