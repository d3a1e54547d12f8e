// Not pngdec: on GStreamer 1.22 it shifts the channels of 16-bit RGB, and it ignores EXIF.
#pragma once

#include <cstdint>
#include <span>

#include "gst/core/video_frame.hpp"

namespace cudatensor::gst {

/// At the file's own depth. Throws InvalidArgument if it is damaged or beyond the limits.
VideoFrame decode_png(std::span<const uint8_t> file);

}  // namespace cudatensor::gst
