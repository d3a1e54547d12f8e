// What a picture's metadata says of its orientation.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "kernels/resize/placement.hpp"

namespace cudatensor::gst {

/// Fills `to` from `offset` on, as far as there are bytes.
using ReadAt = std::function<void(int64_t offset, std::span<uint8_t> to)>;

/// A number in the first directory of a TIFF file, or of EXIF data, which has the same form.
std::optional<uint32_t> tiff_tag(const ReadAt& read, uint32_t tag);

/// From EXIF's number, 1 to 8.
Orientation orientation_of_exif(int64_t number);

std::optional<Orientation> orientation_in_exif(std::span<const uint8_t> exif);
std::optional<Orientation> orientation_in_xmp(std::string_view xmp);

}  // namespace cudatensor::gst
