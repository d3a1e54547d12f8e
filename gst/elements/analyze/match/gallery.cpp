#include "gst/elements/analyze/match/gallery.hpp"

#include <utility>

namespace cudatensor::gst {
namespace {

using namespace std::chrono_literals;

// More than the step of the clock that the kernel stamps files with.
constexpr auto kStampStep = 20ms;
// An unusable file that has not changed for so long is not being written.
constexpr auto kPatience = 2s;
// A file of up to so many bytes is read in a few milliseconds, so a buffer may wait for it.
constexpr uintmax_t kQuickFile = 4 << 20;

AnyConstTensor rows_of(std::span<const float> items, int64_t width) {
  const int64_t count = std::ssize(items);
  require(count % width == 0, count, " numbers do not make whole rows of ", width);
  return {items.data(), DType::float32, {count / width, width}};
}

}  // namespace

LiveGallery::LiveGallery(std::string path, Stream stream)
    : path_(std::move(path)), stream_(std::move(stream)), seen_(version()) {
  GalleryFile file(path_);
  parts_ = file.complete({}, stream_);
  appended_.emplace(file.width(), file.dtype(), stream_);
}

LiveGallery::Version LiveGallery::version() const {
  std::error_code absent;  // That is a version too, and GalleryFile says what is wrong with it.
  const auto written = std::filesystem::last_write_time(path_, absent);
  const uintmax_t bytes = std::filesystem::file_size(path_, absent);
  return {absent ? 0 : bytes, written, written > decltype(written)::clock::now() - kStampStep};
}

// On any thread. It uploads on the stream that scores, so that orders the two.
GalleryParts LiveGallery::reread(const GalleryParts& old, const Version& seen) const {
  GalleryFile file(path_);
  require(file.width() == width(), "the gallery ", path_, " had rows of ", width(),
          " items, and now has rows of ", file.width());
  GalleryParts next = file.complete(file.unchanged(old), stream_);
  // If it was written meanwhile, the rows may be a mix, unless it has only grown.
  if (version().is_like(seen) || GalleryFile(path_).unchanged(next) == next) return next;
  return old;
}

void LiveGallery::begin_reload() {
  const Version now = version();
  if (now.is_like(seen_) && now.is_fresh == seen_.is_fresh) return;
  seen_ = now;
  trouble_.reset();
  const bool is_quick = now.bytes <= kQuickFile;
  reload_ = std::async(is_quick ? std::launch::deferred : std::launch::async,
                       [this, old = parts_, now] { return reread(old, now); });
  if (is_quick) end_reload();
}

void LiveGallery::end_reload() try {
  if (!reload_.valid() || reload_.wait_for(0s) == std::future_status::timeout) return;
  GalleryParts next = reload_.get();
  const std::lock_guard lock(mutex_);
  parts_.swap(next);
} catch (const Error& error) {
  trouble_ = {error.what(), Clock::now()};
}

std::optional<std::string> LiveGallery::refresh() {
  end_reload();
  if (!reload_.valid()) begin_reload();
  if (!trouble_ || Clock::now() - trouble_->since < kPatience) return std::nullopt;
  return std::exchange(trouble_, std::nullopt)->cause;
}

int64_t LiveGallery::size() const {
  const std::lock_guard lock(mutex_);
  return rows_in(parts_) + appended_->size();
}

int64_t LiveGallery::append(std::span<const float> items) {
  const std::lock_guard lock(mutex_);
  const int64_t first = rows_in(parts_) + appended_->size();
  appended_->append(rows_of(items, width()));
  return first;
}

void LiveGallery::score(const AnyConstTensor& queries, Metric metric,
                        const AnyTensor& scores) const {
  const std::lock_guard lock(mutex_);
  require(queries.size(1) == width(), "the gallery ", path_, " has rows of ", width(),
          " items, and a slot of the tensor has ", queries.size(1));
  for (const auto& part : parts_)
    part->rows.score(queries, metric, scores.slice(1, part->begin, part->end()));
  appended_->score(queries, metric, scores.slice(1, rows_in(parts_), scores.size(1)));
}

}  // namespace cudatensor::gst
