// From libgstvideo's tables to the kernels' plain descriptions.
#pragma once

#include <gst/video/video.h>

#include <optional>
#include <vector>

#include "kernels/resize/placement.hpp"

namespace cudatensor::gst {

/// The formats that the kernels read in place, as far as this GStreamer knows them.
const std::vector<GstVideoFormat>& readable_formats();

/// All that a stream's caps say about its frames.
struct VideoFormat {
  /// Throws if the caps are incomplete, beyond the limits or of a format that we do not read.
  explicit VideoFormat(const GstCaps* caps);

  Size size() const { return {info.width, info.height}; }
  double pixel_aspect() const { return static_cast<double>(info.par_n) / info.par_d; }

  GstVideoInfo info{};
  PixelFormat pixels;
  ColorSpace color;
};

/// None for `auto` and `custom`.
std::optional<Orientation> orientation_of(GstVideoOrientationMethod method);

}  // namespace cudatensor::gst
