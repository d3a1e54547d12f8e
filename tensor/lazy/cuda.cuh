// An expression as one kernel, with a block for each tile.
#pragma once

#include <algorithm>

#include "tensor/allocation.hpp"
#include "tensor/cuda_check.cuh"
#include "tensor/lazy/tiles.hpp"

namespace cudatensor::lazy {

inline constexpr int kThreads = 256;
inline constexpr int kItemsPerThread = 4;
/// A fixed limit gives the same bits on every card.
inline constexpr int64_t kMaxFoldBlocks = 4096;

/// A block takes several rows if one is too short for it.
template <int N>
struct Launch {
  explicit Launch(const Extents<N>& sizes)
      : block(block_for(sizes[N - 1])), tiles(sizes, block.y, block.x * kItemsPerThread) {
    require(tiles.count <= INT32_MAX, "the shape ", shape_of(sizes),
            " is too large for one launch; slice it");
  }

  static dim3 block_for(int64_t columns) {
    unsigned width = 1;
    while (width < kThreads && width * kItemsPerThread < columns) width *= 2;
    return {width, kThreads / width};
  }

  dim3 block;
  Tiles<N> tiles;
};

template <int N, class Source, class Target>
__device__ void run_share(const Tiles<N>& tiles, uint32_t tile, const Source& source,
                          Target& target) {
  const uint32_t band = N == 1 ? 0 : tile / static_cast<uint32_t>(tiles.per_row);
  const int64_t row = int64_t{band} * blockDim.y + threadIdx.y;
  if (row >= tiles.rows) return;
  const int64_t first = (tile - band * tiles.per_row) * blockDim.x * kItemsPerThread + threadIdx.x;
  auto place = [index = tiles.start_of(row), first](int i) mutable {
    index[N - 1] = first + i * blockDim.x;
    return index;
  };

  if (first + (kItemsPerThread - 1) * blockDim.x >= tiles.columns()) {
#pragma unroll 1
    for (int i = 0; first + i * blockDim.x < tiles.columns(); ++i) {
      target.write(place(i), source.read(place(i)));
    }
    return;
  }
  // A write might change what is read next, so the loads only overlap if they all come first.
  decltype(source.read(place(0))) values[kItemsPerThread];
#pragma unroll
  for (int i = 0; i < kItemsPerThread; ++i) values[i] = source.read(place(i));
#pragma unroll
  for (int i = 0; i < kItemsPerThread; ++i) target.write(place(i), values[i]);
}

template <int N, class Source, class Target>
__global__ void __launch_bounds__(kThreads)
    run_tiles(const Tiles<N> tiles, const Source source, const Target target) {
  run_share(tiles, blockIdx.x, source, target);
}

template <int N, class Source, class T, class Combine>
__global__ void __launch_bounds__(kThreads)
    fold_tiles(const Tiles<N> tiles, const Source source, Fold<T, Combine> fold, T* const totals) {
  for (uint32_t tile = blockIdx.x; tile < tiles.count; tile += gridDim.x) {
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
  if (launch.tiles.count == 0) return;
  const DeviceScope scope(stream.device());
  run_tiles<<<launch.tiles.count, launch.block, 0, stream.handle()>>>(launch.tiles, source, target);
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
  const int64_t blocks = std::min(launch.tiles.count, kMaxFoldBlocks);
  if (blocks <= 1) return fold(launch, 1, source, result);

  const Allocation memory = stream.scratch(blocks * sizeof(T));
  const Items<T, 1> totals{{{}, {blocks}}, static_cast<T*>(memory.data()), {1}};
  fold(launch, blocks, source, totals.data);
  fold(Launch<1>(totals.sizes), 1, totals, result);
}

}  // namespace cudatensor::lazy
