#pragma once

#include "gst/media/reader.hpp"

namespace cudatensor::gst {

/// A flawless YCbCr JPEG of 4:2:0, 4:2:2 or 4:4:4, as its own planes. None for any other. The
/// caller has checked its size.
std::optional<Decoded> decode_jpeg_planes(std::span<const uint8_t> file);

}  // namespace cudatensor::gst
