#pragma once

#include "gst/media/reader.hpp"

namespace cudatensor::gst {

// `head` is the file's first bytes.

/// Whether a file that begins as a picture does is an animated PNG or Motion JPEG.
bool is_video_of_pictures(std::span<const uint8_t> head, const Reader::Request& request);

std::unique_ptr<Reader> open_video(Bytes& bytes, std::span<const uint8_t> head,
                                   const Reader::Request& request);

}  // namespace cudatensor::gst
