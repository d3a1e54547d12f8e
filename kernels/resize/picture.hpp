// Pictures in memory. A format is data, so a new one needs no new kernel.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/geometry.hpp"

namespace cudatensor {

inline constexpr int kMaxSide = 16384;
inline constexpr int kMaxPlanes = 4;

enum class ColorModel { rgb, yuv, gray };

/// Where one component's samples lie. Sample x of a row is `depth` bits, `shift` bits up, of word
/// `offset + x * step`.
struct Component {
  int plane = 0;
  int offset = 0;
  int step = 1;
  int log2_subsampling_x = 0;
  int log2_subsampling_y = 0;
  int depth = 8;
  int shift = 0;
};

struct PixelFormat {
  ColorModel model = ColorModel::rgb;
  std::array<Component, 3> components;  ///< R,G,B, or Y,U,V, or gray alone. Alpha is not listed.
  int word_bytes = 1;                   ///< 1, 2 or 4.
  bool big_endian = false;              ///< Only for words of 2 bytes.

  int component_count() const { return model == ColorModel::gray ? 1 : 3; }
};

namespace formats {

inline constexpr PixelFormat gray8{ColorModel::gray, {}};
inline constexpr PixelFormat rgb{ColorModel::rgb, {{{0, 0, 3}, {0, 1, 3}, {0, 2, 3}}}};
inline constexpr PixelFormat bgrx{ColorModel::rgb, {{{0, 2, 4}, {0, 1, 4}, {0, 0, 4}}}};
inline constexpr PixelFormat planar_rgb{ColorModel::rgb, {{{0}, {1}, {2}}}};
inline constexpr PixelFormat i420{ColorModel::yuv, {{{0}, {1, 0, 1, 1, 1}, {2, 0, 1, 1, 1}}}};
inline constexpr PixelFormat nv12{ColorModel::yuv, {{{0}, {1, 0, 2, 1, 1}, {1, 1, 2, 1, 1}}}};
inline constexpr PixelFormat yuy2{ColorModel::yuv, {{{0, 0, 2}, {0, 1, 4, 1}, {0, 3, 4, 1}}}};

}  // namespace formats

enum class Transfer : uint8_t { sdr, hlg, pq };

struct ColorSpace {
  bool full_range = true;
  double kr = 0.299;  ///< The YUV matrix, by its luma weights of red and blue.
  double kb = 0.114;
  bool cosited_x = false;  ///< Chroma lies on the first luma sample it covers, not amid them.
  bool cosited_y = false;
  Transfer transfer = Transfer::sdr;  ///< This and the gamut matter only to tone mapping.
  bool has_wide_gamut = true;         ///< BT.2020's primaries, and not BT.709's.
};

template <class Byte>
struct BasicPicture {
  struct Plane {
    Byte* data = nullptr;
    int stride = 0;  ///< In bytes.
  };

  PixelFormat format;
  Size size;
  std::array<Plane, kMaxPlanes> planes;
  ColorSpace color;
};

using Picture = BasicPicture<const uint8_t>;
using MutablePicture = BasicPicture<uint8_t>;

/// The memory that a plane's samples take: its rows, and the bytes up to the last sample in each.
/// Both are 0 for a plane that holds no component.
struct PlaneExtent {
  int row_bytes = 0;
  int rows = 0;

  int64_t bytes(int stride) const {
    return rows > 0 ? int64_t{stride} * (rows - 1) + row_bytes : 0;
  }
};
PlaneExtent plane_extent(const PixelFormat& format, const Size& size, int plane);

/// Throws, in the name of `operation`, unless each side is from 1 to kMaxSide.
void check_size(const char* operation, const char* what, const Size& size);

/// Throws, in the name of `operation`, unless kernels can address the picture.
template <class Byte>
void check_picture(const char* operation, const BasicPicture<Byte>& picture);

}  // namespace cudatensor
