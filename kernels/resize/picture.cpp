#include "kernels/resize/picture.hpp"

#include "tensor/error.hpp"

namespace cudatensor {
namespace {

bool is_addressable(const PixelFormat& format) {
  const int word_bits = 8 * format.word_bytes;
  const auto fits = [&](const Component& c) {
    return c.plane >= 0 && c.plane < kMaxPlanes && c.offset >= 0 && c.offset < c.step &&
           c.step <= 16 && c.log2_subsampling_x >= 0 && c.log2_subsampling_x <= 2 &&
           c.log2_subsampling_y >= 0 && c.log2_subsampling_y <= 2 && c.depth >= 1 &&
           c.depth <= 16 && c.shift >= 0 && c.shift + c.depth <= word_bits &&
           (word_bits > 8 || c.depth == 8);
  };
  const auto& [first, second, third] = format.components;
  // Kernels keep two grids of sample positions: the first component's, and the others'.
  const bool two_grids = second.step == third.step &&
                         second.log2_subsampling_x == third.log2_subsampling_x &&
                         second.log2_subsampling_y == third.log2_subsampling_y;
  return (word_bits == 16 || ((word_bits == 8 || word_bits == 32) && !format.big_endian)) &&
         fits(first) &&
         (format.component_count() == 1 || (fits(second) && fits(third) && two_grids));
}

}  // namespace

PlaneExtent plane_extent(const PixelFormat& format, const Size& size, int plane) {
  PlaneExtent extent;
  for (int c = 0; c < format.component_count(); ++c) {
    const Component& component = format.components[c];
    if (component.plane != plane) continue;
    const int last_sample = (size.width - 1) >> component.log2_subsampling_x;
    const int words = component.offset + last_sample * component.step + 1;
    extent.row_bytes = std::max(extent.row_bytes, words * format.word_bytes);
    extent.rows = std::max(extent.rows, ((size.height - 1) >> component.log2_subsampling_y) + 1);
  }
  return extent;
}

void check_size(const char* operation, const char* what, const Size& size) {
  require(std::min(size.width, size.height) >= 1 && std::max(size.width, size.height) <= kMaxSide,
          operation, ": ", what, " is ", size, "; a side must be from 1 to the limit of ", kMaxSide,
          " pixels");
}

template <class Byte>
void check_picture(const char* operation, const BasicPicture<Byte>& picture) {
  check_size(operation, "the picture", picture.size);
  require(is_addressable(picture.format), operation, ": the pixel format is not supported");
  const int word = picture.format.word_bytes;
  for (int plane = 0; plane < kMaxPlanes; ++plane) {
    const int row_bytes = plane_extent(picture.format, picture.size, plane).row_bytes;
    if (row_bytes == 0) continue;
    const auto& [data, stride] = picture.planes[plane];
    require(data != nullptr, operation, ": plane ", plane, " has no memory");
    require(stride >= row_bytes, operation, ": plane ", plane, " has a stride of ", stride,
            " bytes, and its rows take ", row_bytes);
    require(stride % word == 0 && reinterpret_cast<uintptr_t>(data) % word == 0, operation,
            ": plane ", plane, " is not aligned to its samples of ", word, " bytes");
  }
}

template void check_picture(const char*, const Picture&);
template void check_picture(const char*, const MutablePicture&);

}  // namespace cudatensor
