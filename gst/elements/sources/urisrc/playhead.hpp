#pragma once

#include <deque>

#include "gst/media/reader.hpp"

namespace cudatensor::gst {

/// The frames of one segment of a file, in the order of its rate and clipped to it.
class Playhead {
 public:
  /// `segment` is in the reader's times. With a seek's flags it moves the reader there, and to a
  /// key frame it moves the segment too.
  Playhead(Reader& reader, GstSegment& segment, std::optional<GstSeekFlags> seek);

  /// None at the segment's end.
  std::optional<Decoded> next();

 private:
  std::optional<Decoded> previous();

  Reader& reader_;
  const bool is_backwards_;
  int64_t start_;
  int64_t stop_;
  std::deque<Decoded> held_;
  int64_t held_from_;  // Backwards, all frames from here on have been read.
};

}  // namespace cudatensor::gst
