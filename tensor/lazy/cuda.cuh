// An expression as one kernel, with a warp for each tile.
#pragma once

#include <algorithm>

#include "tensor/allocation.hpp"
#include "tensor/cuda_check.cuh"
#include "tensor/lazy/tiles.hpp"

namespace cudatensor::lazy {

inline constexpr int kThreads = 256;
inline constexpr int kLanes = 32;
inline constexpr int kItemsPerThread = 4;
/// A fixed limit gives the same bits on every card.
inline constexpr int64_t kMaxFoldBlocks = 4096;

/// A line of a block's threads takes a tile. Rows that are too short for a warp get shorter lines.
template <int N>
struct Launch {
  explicit Launch(const Extents<N>& sizes)
      : tiles(sizes, kLanes * kItemsPerThread),
        block(block_for(tiles.columns())),
        blocks(divide_up<int64_t>(tiles.count, block.y)) {
    require(blocks <= INT32_MAX, "the shape ", shape_of(sizes),
            " is too large for one launch; slice it");
  }

  static dim3 block_for(int64_t columns) {
    unsigned width = 1;
    while (width < kLanes && width < columns) width *= 2;
    return {width, kThreads / width};
  }

  Tiles<N> tiles;
  dim3 block;
  int64_t blocks;
};

template <int N, class Source, class Target>
__device__ void run_share(const Tiles<N>& tiles, int64_t tile, const Source& source,
                          Target& target) {
  const Index<N> start = tiles.start_of(tile);
  const int64_t first = start[N - 1] + threadIdx.x;
  const auto place = [&](int i) {
    Index<N> index = start;
    index[N - 1] = first + i * kLanes;
    return index;
  };

  if (first + (kItemsPerThread - 1) * kLanes >= tiles.columns()) {
#pragma unroll 1
    for (int i = 0; first + i * kLanes < tiles.columns(); ++i) {
      target.write(place(i), read(source, place(i)));
    }
    return;
  }
  // The loads only overlap if they all come first: none moves past a write, or past the branch in a
  // division.
  decltype(source.load(start)) loaded[kItemsPerThread];
#pragma unroll
  for (int i = 0; i < kItemsPerThread; ++i) loaded[i] = source.load(place(i));
#pragma unroll
  for (int i = 0; i < kItemsPerThread; ++i) target.write(place(i), source.compute(loaded[i]));
}

template <int N, class Source, class Target>
__global__ void __launch_bounds__(kThreads)
    run_tiles(const Tiles<N> tiles, const Source source, const Target target) {
  const int64_t tile = int64_t{blockIdx.x} * blockDim.y + threadIdx.y;
  if (tile < tiles.count) run_share(tiles, tile, source, target);
}

template <int N, class Source, class T, class Combine>
__global__ void __launch_bounds__(kThreads)
    fold_tiles(const Tiles<N> tiles, const Source source, Fold<T, Combine> fold, T* const totals) {
  for (int64_t tile = blockIdx.x * blockDim.y + threadIdx.y; tile < tiles.count;
       tile += gridDim.x * blockDim.y) {
    run_share(tiles, tile, source, fold);
  }
  __shared__ T parts[kThreads];
  const int thread = threadIdx.y * blockDim.x + threadIdx.x;
  parts[thread] = fold.total;
  for (int half = kThreads / 2; half > 0; half /= 2) {
    __syncthreads();
    if (thread < half) parts[thread] = fold.combine(parts[thread], parts[thread + half]);
  }
  if (thread == 0) totals[blockIdx.x] = parts[0];
}

template <int N, class Source, class Target>
void run_on_cuda(const Extents<N>& sizes, const Source& source, const Target& target,
                 const Stream& stream) {
  const Launch<N> launch(sizes);
  if (launch.blocks == 0) return;
  const DeviceScope scope(stream.device());
  run_tiles<<<launch.blocks, launch.block, 0, stream.handle()>>>(launch.tiles, source, target);
  check_launch("expression");
}

template <class Source, class T, class Combine>
void fold_on_cuda(const Source& source, const Fold<T, Combine>& empty, T* result,
                  const Stream& stream) {
  const DeviceScope scope(stream.device());
  const auto fold = [&](const auto& launch, int64_t blocks, const auto& items, T* totals) {
    fold_tiles<<<blocks, launch.block, 0, stream.handle()>>>(launch.tiles, items, empty, totals);
    check_launch("reduce");
  };
  const Launch<Source::kRank> launch(source.sizes);
  const int64_t blocks = std::min(launch.blocks, kMaxFoldBlocks);
  if (blocks <= 1) return fold(launch, 1, source, result);

  const Allocation memory = stream.scratch(blocks * sizeof(T));
  const Items<T, 1> totals{{{}, {blocks}}, {}, static_cast<T*>(memory.data()), {1}};
  fold(launch, blocks, source, totals.data);
  fold(Launch<1>(totals.sizes), 1, totals, result);
}

}  // namespace cudatensor::lazy
