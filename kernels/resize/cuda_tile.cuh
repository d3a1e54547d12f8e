#pragma once

#include "kernels/resize/plan.hpp"

namespace cudatensor::resizing {

/// `top + row * stride`. This spelling becomes one instruction; the plain one, and mad.wide,
/// become three.
inline __device__ const uint8_t* row_below(const uint8_t* top, int row, int stride) {
  const uint8_t* address;
  asm("{ .reg .u32 low, high; mov.b64 {low, high}, %3;"
      "mad.lo.cc.u32 low, %1, %2, low; madc.hi.u32 high, %1, %2, high;"
      "mov.b64 %0, {low, high}; }"
      : "=l"(address)
      : "r"(row), "r"(stride), "l"(top));
  return address;
}

/// What a tile holds. An image with no frame is all zeros.
enum class Shows { zeros, padding, picture, both };

CUDATENSOR_HD bool has_picture(Shows shows) { return shows >= Shows::picture; }

/// The piece of an image that one block makes, in shared memory. A sampler fills it with filtered
/// samples in the picture's own colour model, and store_tile() writes it out, so that each side has
/// the access pattern that suits it and neither knows the other.
template <int Width, int Height, int Threads>
struct Tile {
  static constexpr int kWidth = Width;
  static constexpr int kHeight = Height;
  static constexpr int kThreads = Threads;

  // The padding keeps rows aligned, and spreads a transposed picture's writes over the banks.
  alignas(16) float samples[Height][3][Width + 4];

  static __device__ int left() { return blockIdx.x * Width; }
  static __device__ int top() { return blockIdx.y * Height; }

  static __device__ Shows shows(const Rect& content) {
    const int x = left() - content.x;
    const int y = top() - content.y;
    if (x >= content.width || x <= -Width || y >= content.height || y <= -Height) {
      return Shows::padding;
    }
    const bool inside =
        x >= 0 && x + Width <= content.width && y >= 0 && y + Height <= content.height;
    return inside ? Shows::picture : Shows::both;
  }

  // Samplers think in the picture's columns and rows, which are swapped if it is transposed.
  static __device__ int columns(const FramePlan& plan) { return plan.transpose ? Height : Width; }
  static __device__ int rows(const FramePlan& plan) { return plan.transpose ? Width : Height; }

  __device__ float& at(bool transpose, int component, int column, int row) {
    return transpose ? samples[column][component][row] : samples[row][component][column];
  }

  /// Sets `taps[grid]` to `make(axis, pixel)` for each of the tile's columns and then each of its
  /// rows. Those in the padding repeat the content's edge. A barrier must follow.
  template <class Tap, class Make>
  static __device__ void find_taps(const FramePlan& plan, Tap (&taps)[2][Width + Height],
                                   const Make& make) {
    const Rect& content = plan.content;
    for (int i = threadIdx.x; i < 2 * (Width + Height); i += Threads) {
      const int grid = i / (Width + Height);
      const int place = i % (Width + Height);
      const bool is_column = place < columns(plan);
      const int offset = is_column ? place : place - columns(plan);
      const int pixel = is_column != plan.transpose
                            ? min(max(left() + offset, content.x), content.x + content.width - 1)
                            : min(max(top() + offset, content.y), content.y + content.height - 1);
      taps[grid][place] = make(is_column ? plan.grids[grid].x : plan.grids[grid].y, pixel);
    }
  }
};

}  // namespace cudatensor::resizing
