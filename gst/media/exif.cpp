#include "gst/media/exif.hpp"

#include <algorithm>

#include "gst/media/libav.hpp"

namespace cudatensor::gst {

std::optional<uint32_t> tiff_tag(const ReadAt& read, uint32_t tag) {
  bool is_big_endian = false;
  const auto number_at = [&](int64_t offset, size_t size) {
    uint8_t own[4] = {};
    read(offset, {is_big_endian ? std::end(own) - size : own, size});
    return is_big_endian ? AV_RB32(own) : AV_RL32(own);
  };
  is_big_endian = number_at(0, 1) == 'M';
  if (number_at(2, 2) != 42) return std::nullopt;
  const int64_t directory = number_at(4, 4);
  constexpr uint32_t kMostEntries = 256, kLong = 4;
  for (int64_t i = 0, count = std::min(number_at(directory, 2), kMostEntries); i < count; ++i) {
    const int64_t entry = directory + 2 + 12 * i;
    if (number_at(entry, 2) == tag)
      return number_at(entry + 8, number_at(entry + 2, 2) == kLong ? 4 : 2);
  }
  return std::nullopt;
}

Orientation orientation_of_exif(int64_t number) {
  const auto is_one_of = [&](std::string_view digits) {
    return number >= 1 && number <= 8 &&
           digits.find(static_cast<char>('0' + number)) != std::string_view::npos;
  };
  return {
      .mirror_x = is_one_of("2378"), .mirror_y = is_one_of("3467"), .transpose = is_one_of("5678")};
}

std::optional<Orientation> orientation_in_exif(std::span<const uint8_t> exif) {
  constexpr uint32_t kOrientation = 274;
  const auto read = [&](int64_t offset, std::span<uint8_t> to) {
    const auto rest = exif.subspan(std::min<size_t>(offset, exif.size()));
    std::copy_n(rest.begin(), std::min(rest.size(), to.size()), to.begin());
  };
  const std::optional<uint32_t> number = tiff_tag(read, kOrientation);
  return number ? std::optional(orientation_of_exif(*number)) : std::nullopt;
}

std::optional<Orientation> orientation_in_xmp(std::string_view xmp) {
  for (const std::string_view key : {"tiff:Orientation=\"", "tiff:Orientation>"}) {
    if (const size_t at = xmp.find(key); at < xmp.size() && at + key.size() < xmp.size())
      return orientation_of_exif(xmp[at + key.size()] - '0');
  }
  return std::nullopt;
}

}  // namespace cudatensor::gst
