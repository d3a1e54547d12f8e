#pragma once

#include <functional>

#include "gst/core/video_frame.hpp"

namespace cudatensor::gst {

/// A cudafilesrc, from which the caller pulls batches.
class Source {
 public:
  using OnFailure = std::function<void(size_t file, const std::string& reason)>;

  Source();
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  ~Source();

  /// Its properties are set before start().
  GstElement* element() const { return element_.get(); }

  /// Those that `location` stands for.
  std::vector<std::string> list(const std::string& location) const;

  /// It works on the same device as `beside`.
  void start(std::vector<std::string> files, int batch_size, GstElement* beside);

  /// None at the end, and an empty batch if it takes a while. A slot's `frame` is its file's place
  /// in the list, and only a video's has a position.
  std::optional<std::vector<VideoFrame>> next(const OnFailure& on_failure);

  /// From 0 to 1.
  double progress() const;

 private:
  void read_bus(const OnFailure& on_failure);

  Ref<GstElement> pipeline_;
  Ref<GstElement> element_;
  Ref<GstElement> sink_;
};

}  // namespace cudatensor::gst
