#pragma once

#include "kernels/resize/plan.hpp"

namespace cudatensor::resizing {

/// The piece of an image that one block makes. Samplers think in the picture's columns and rows,
/// which are the image's swapped if it is transposed.
struct Tile {
  /// One side. The places from `begin` up to and without `end` show the picture.
  struct Side {
    int origin;  ///< The image's pixel at place 0.
    int length;
    int begin;
    int end;

    __device__ Side(int index, int length, int content_start, int content_length)
        : origin(index * length),
          length(length),
          begin(max(content_start - origin, 0)),
          end(min(content_start + content_length - origin, length)) {}

    __device__ bool shows(int place) const { return place >= begin && place < end; }
  };

  Side x;
  Side y;

  __device__ Tile(const Size& size, const Rect& content)
      : x(blockIdx.x, size.width, content.x, content.width),
        y(blockIdx.y, size.height, content.y, content.height) {}

  __device__ bool has_picture() const { return x.begin < x.end && y.begin < y.end; }
  __device__ bool has_padding() const {
    return x.end - x.begin < x.length || y.end - y.begin < y.length;
  }

  __device__ Side columns(const FramePlan& plan) const { return plan.transpose ? y : x; }
  __device__ Side rows(const FramePlan& plan) const { return plan.transpose ? x : y; }
};

enum Direction { kAcross, kDown };

/// Shares `visit(direction, grid, place, axis, pixel)` out over the block, for each of the tile's
/// columns and rows on each grid. Those in the padding repeat the content's edge.
template <int LongestSide, int Threads, int Grids, class Visit>
__device__ void for_each_place(const Tile& tile, const FramePlan& plan, const Visit& visit) {
  constexpr unsigned kTasks = 2 * Grids * LongestSide;
#pragma unroll
  for (unsigned round = 0; round < kTasks; round += Threads) {
    const unsigned task = round + threadIdx.x % Threads;
    const int place = task % LongestSide;
    const int grid = task / LongestSide % Grids;
    const Direction direction = task < kTasks / 2 ? kAcross : kDown;
    const Tile::Side side = direction == kAcross ? tile.columns(plan) : tile.rows(plan);
    if (task < kTasks && place < side.length) {
      visit(direction, grid, place, direction == kAcross ? plan.grids[grid].x : plan.grids[grid].y,
            side.origin + min(max(place, side.begin), side.end - 1));
    }
  }
}

/// A sample's bits, read as a float, are the subnormal sample * 2^-149. Scaling the weights of a
/// filter's two passes to make up for that saves converting every sample.
inline __device__ float as_subnormal(uint32_t sample) { return __uint_as_float(sample); }
inline constexpr float kFirstScale = 0x1p100F;
inline constexpr float kSecondScale = 0x1p49F;

/// `top + row * stride`. This spelling becomes one instruction; the plain one, and mad.wide,
/// become three.
template <class Byte>
__device__ Byte* row_below(Byte* top, int row, int stride) {
  Byte* address;
  asm("{ .reg .u32 low, high; mov.b64 {low, high}, %3;"
      "mad.lo.cc.u32 low, %1, %2, low; madc.hi.u32 high, %1, %2, high;"
      "mov.b64 %0, {low, high}; }"
      : "=l"(address)
      : "r"(row), "r"(stride), "l"(top));
  return address;
}

}  // namespace cudatensor::resizing
