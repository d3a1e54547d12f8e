#pragma once

#include <chrono>
#include <filesystem>
#include <future>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "gst/elements/analyze/match/gallery_file.hpp"

namespace cudatensor::gst {

/// The rows of a .npy file as it changes, followed by those that the application has added. One
/// thread calls refresh() and score(); any may append.
class LiveGallery {
 public:
  /// Throws FileError unless the file is usable.
  LiveGallery(std::string path, Stream stream);

  const std::string& path() const { return path_; }
  int64_t size() const;

  /// Takes the file's rows anew if it has changed and is whole, and otherwise keeps the old ones.
  /// A large file is read on another thread, and a later call takes its rows. If the file stays
  /// unusable, one call returns why.
  std::optional<std::string> refresh();

  /// Returns the index of the first new row.
  int64_t append(std::span<const float> items);

  /// Against as many rows as `scores` is wide, which is a size() since the last refresh().
  void score(const AnyConstTensor& queries, Metric metric, const AnyTensor& scores) const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Version {
    uintmax_t bytes;
    std::filesystem::file_time_type written;
    bool is_fresh;  ///< A further write could then still get the same time.

    bool is_like(const Version& other) const {
      return bytes == other.bytes && written == other.written;
    }
  };

  struct Trouble {
    std::string cause;
    Clock::time_point since;
  };

  int64_t width() const { return appended_->width(); }
  Version version() const;
  GalleryParts reread(const GalleryParts& old, const Version& seen) const;
  void begin_reload();
  void end_reload();

  const std::string path_;
  const Stream stream_;
  Version seen_;
  std::optional<Trouble> trouble_;

  mutable std::mutex mutex_;
  GalleryParts parts_;
  std::optional<Gallery> appended_;  // Set by the constructor.

  std::future<GalleryParts> reload_;  // Last, so that its thread ends before the rest goes.
};

}  // namespace cudatensor::gst
