#pragma once

#include "gst/media/reader.hpp"

namespace cudatensor::gst {

/// A YCbCr JPEG of 4:2:0, 4:2:2 or 4:4:4, which is read as its own planes.
struct Jpeg {
  /// None for any other file, and for one beyond the limits. It refers to `file`.
  static std::optional<Jpeg> parse(std::span<const uint8_t> file);

  /// On the CPU. None if it has a flaw.
  std::optional<Decoded> decode() const;

  /// `planes` are laid out as `info` says.
  Decoded frame_of(Ref<GstBuffer> planes) const;

  std::span<const uint8_t> file;
  GstVideoInfo info{};
  Orientation orientation;
  bool suits_hardware = false;  ///< It is baseline, in one scan, and has its end.
};

}  // namespace cudatensor::gst
