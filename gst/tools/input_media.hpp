#pragma once

#include "gst/media/reader.hpp"

namespace cudatensor::gst {

/// One of the command's input files: a picture, of which the first frame counts, or a video.
class InputMedia {
 public:
  /// Decodes a picture at once. `index` is the file's place in the input. This and next() throw
  /// with the cause, and leave it to the caller to name the file.
  InputMedia(const std::string& path, size_t index);

  /// None at the end. Only a video's frames have a position.
  std::optional<VideoFrame> next();

 private:
  void open();
  std::optional<VideoFrame> decode();

  std::string path_;
  Slot slot_;
  std::unique_ptr<Bytes> bytes_;
  std::unique_ptr<Reader> reader_;
  std::optional<int64_t> origin_;
  bool is_picture_ = false;
  std::optional<VideoFrame> picture_;
};

}  // namespace cudatensor::gst
