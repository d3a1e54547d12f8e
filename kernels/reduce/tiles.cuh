// How the threads of a launch walk the patches of planes, tile by tile. Planes are numbered along
// grid x, the blocks that share a patch along y, and the patches along z. Internal.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/reduce/pack.cuh"
#include "kernels/reduce/plan.hpp"

namespace cudatensor::reduce {

inline constexpr int kTileThreads = 256;

/// How a kernel reads: kPixels adjacent pixels at a time, of kChannels interleaved channels.
template <class T, int kPixelCount, int kChannelCount>
struct Packing {
  static constexpr int kPixels = kPixelCount;
  static constexpr int kChannels = kChannelCount;
  using Item = T;
  using Pixels = Pack<T, kPixels, kChannels>;

  __device__ static uint32_t first_plane() { return blockIdx.x * kChannels; }

  /// From the start of a plane.
  __device__ static int64_t offset(const Planes& planes, int64_t x, int64_t y) {
    return y * planes.row_stride + x * (kPixels > 1 ? kChannels : planes.column_stride);
  }

  /// At most `per_multiprocessor` blocks, and `per_thread` pixels or more for each thread.
  static dim3 grid(const Input& input, int per_thread, int per_multiprocessor,
                   const Stream& stream) {
    const int64_t groups = input.planes.count() / kChannels;
    const int64_t blocks = stream.device().info().multiprocessors * per_multiprocessor;
    const int64_t parts =
        std::min(blocks / groups, divide_up<int64_t>(input.most_items, per_thread * kTileThreads));
    return dim3(groups, std::max<int64_t>(parts, 1), input.patches);
  }
};

inline bool starts_vector(const void* address) {
  return reinterpret_cast<uintptr_t>(address) % kVectorBytes == 0;
}

/// Calls `function` with the widest Packing that fits: vectors, where each row consists of them.
template <class T, class Function>
void visit_packing(const Planes& planes, bool allows_vectors, Function function) {
  constexpr int kVector = kVectorBytes / sizeof(T);
  const auto is_whole = [](int64_t size, int64_t step) { return size == 1 || step % kVector == 0; };
  if (allows_vectors && starts_vector(planes.data) && planes.width % kVector == 0 &&
      is_whole(planes.height, planes.row_stride) && is_whole(planes.images, planes.image_stride)) {
    if (planes.is_interleaved_rgb()) return function(Packing<T, kVector, kRgb>{});
    if (planes.column_stride == 1 && is_whole(planes.channels, planes.channel_stride))
      return function(Packing<T, kVector, 1>{});
  }
  function(Packing<T, 1, 1>{});
}

/// One pack wide, and aligned as packs are, so that it may overhang the region on either side.
struct Tile {
  int64_t x, y;
  uint32_t columns;  ///< A bit for each that is in the region.

  __device__ bool has(int column) const { return (columns >> column & 1U) != 0; }
};

/// Calls `use(tile, load(tile))` for this thread's tiles of kPixels by kRows, with kDepth loads
/// under way at a time. The lowest tiles may overhang the region.
template <int kPixels, int kRows, int kDepth, class Load, class Use>
__device__ void for_each_tile(const Region& region, Load load, Use use) {
  if (region.width == 0) return;
  const int64_t left = region.x / kPixels * kPixels;
  const int64_t right = region.x + region.width;
  const int64_t bottom = region.y + region.height;
  const int64_t width = round_up<int64_t>(right - left, kPixels);
  constexpr uint32_t kAll = (1U << kPixels) - 1;
  const uint32_t first_columns = kAll << (region.x - left);
  const uint32_t last_columns = kAll >> (left + width - right);

  // Any row longer than the threads reach gives the same steps, so the divisions fit 32 bits.
  const uint32_t threads = gridDim.y * kTileThreads;
  const uint32_t thread = blockIdx.y * kTileThreads + threadIdx.x;
  const auto across = static_cast<uint32_t>(std::min<int64_t>(width / kPixels, threads + 1));
  const uint32_t step_x = threads % across * kPixels;
  const uint32_t step_y = threads / across * kRows;
  int64_t x = thread % across * kPixels;
  int64_t y = region.y + thread / across * kRows;

  while (y < bottom) {
    Tile tiles[kDepth];
    decltype(load(tiles[0])) loaded[kDepth];
#pragma unroll
    for (int k = 0; k < kDepth; ++k) {
      const uint32_t columns =
          (x == 0 ? first_columns : kAll) & (x + kPixels == width ? last_columns : kAll);
      tiles[k] = {left + x, y, y < bottom ? columns : 0};
      if (k == 0 || tiles[k].columns != 0) loaded[k] = load(tiles[k]);
      x += step_x;
      y += step_y + (x >= width ? kRows : 0);
      x -= x >= width ? width : 0;
    }
#pragma unroll
    for (int k = 0; k < kDepth; ++k) {
      if (k == 0 || tiles[k].columns != 0) use(tiles[k], loaded[k]);
    }
  }
}

}  // namespace cudatensor::reduce
