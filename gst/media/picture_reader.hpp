// Pictures, through libvips. Those that it has no loader of its own for, such as BMP, are videos of
// one frame.
#pragma once

#include "gst/media/reader.hpp"

namespace cudatensor::gst {

struct PictureKind;

/// `head` is the file's first bytes. Null for any other file.
const PictureKind* picture_kind_of(std::span<const uint8_t> head, Bytes& bytes);

std::unique_ptr<Reader> open_picture(const PictureKind& kind, Bytes& bytes, bool animates);

}  // namespace cudatensor::gst
