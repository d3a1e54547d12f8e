#pragma once

#include "gst/media/reader.hpp"

namespace cudatensor::gst {

/// Which of a video's frames to give. Seconds count from its first frame, and 0 is off.
struct Sampling {
  double start_seconds = 0;
  double stop_seconds = 0;
  int count = 0;
  double fps = 0;
  std::string times;
  bool keyframes = false;

  bool is_on() const { return start_seconds > 0 || stop_seconds > 0 || rules() > 0; }

  /// Throws, naming the properties, if they contradict each other.
  void check() const;

  /// Places in the index, which rise. Throws if a time is past the end.
  std::vector<size_t> choose(const FrameIndex& index) const;

 private:
  int rules() const;
};

/// Gives only those frames of a reader that has given none yet, and decodes only what they need. A
/// picture is given as it is.
std::unique_ptr<Reader> sampled(std::unique_ptr<Reader> reader, const Sampling& sampling);

}  // namespace cudatensor::gst
