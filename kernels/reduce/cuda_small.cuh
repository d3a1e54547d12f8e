// A few small planes are a matter of waiting, not of bandwidth. A block takes each, and has its
// loads under way at once. Its threads share one origin, so their sums merge by adding. Internal.
#pragma once

#include "kernels/reduce/reader.cuh"
#include "kernels/reduce/summary.hpp"
#include "kernels/warp.cuh"

namespace cudatensor::reduce {

inline constexpr int kMaxSmallThreads = 512;

/// What some threads have seen of a plane.
template <class T>
struct Findings {
  Tally<T> tally;
  Extreme<End::least, Value<T>, uint32_t> min;
  Extreme<End::greatest, Value<T>, uint32_t> max;

  /// In order of index. One that no longer `counts` repeats the last item, and so loses any tie.
  __device__ void add(Value<T> item, uint32_t index, Value<T> origin, bool counts) {
    tally += Tally<T>::of(counts ? item : 0, counts ? origin : 0);
    if (!(item >= min.value) & !is_nan(min.value)) min = {item, index};
    if (!(item <= max.value) & !is_nan(max.value)) max = {item, index};
  }

  __device__ void merge_across_warp() {
    const auto add_up = [](auto& sum) {
      sum = warp_reduce(sum, [](auto a, auto b) { return a + b; });
    };
    add_up(tally.sum);
    add_up(tally.squares);
    add_up(tally.deviations);
    add_up(tally.squared_deviations);
    const Value<T> least = warp_reduce(min.value, further<End::least, Value<T>>);
    const Value<T> greatest = warp_reduce(max.value, further<End::greatest, Value<T>>);
    min = {least, warp_min(is_tie(min.value, least) ? min.stretch : UINT32_MAX)};
    max = {greatest, warp_min(is_tie(max.value, greatest) ? max.stretch : UINT32_MAX)};
  }
};

/// Planes that are not empty, and have no gap between rows. Channels lie along grid x, and images
/// along y.
template <class T>
struct SmallPlanes {
  const T* data;
  int64_t image_stride;
  int64_t channel_stride;
  uint32_t item_stride;
  Count count;
};

template <class T, int kLoads>
__global__ __launch_bounds__(kMaxSmallThreads) void summarise_small(const Outputs outputs,
                                                                    const SmallPlanes<T> planes) {
  __shared__ __align__(16) uint8_t memory[kMaxSmallThreads / kWarpSize * sizeof(Findings<T>)];
  auto* const by_warp = reinterpret_cast<Findings<T>*>(memory);
  const auto count = static_cast<uint32_t>(planes.count.items);
  __builtin_assume(planes.count.items > 0 && planes.count.items <= kMaxRun);
  const T* const start =
      planes.data + blockIdx.y * planes.image_stride + blockIdx.x * planes.channel_stride;
  const auto item_at = [&](uint32_t index) { return start[index * planes.item_stride]; };

  const Value<T> origin = *start;
  const Findings<T> nothing{{}, {origin, 0}, {origin, 0}};
  Findings<T> found = nothing;
#pragma unroll 1
  for (uint32_t first = 0; first < count; first += kLoads * blockDim.x) {
    const auto index_of = [&](int load) { return first + load * blockDim.x + threadIdx.x; };
    T items[kLoads];
#pragma unroll
    for (int i = 0; i < kLoads; ++i) items[i] = item_at(min(index_of(i), count - 1));
#pragma unroll
    for (int i = 0; i < kLoads; ++i) found.add(items[i], index_of(i), origin, index_of(i) < count);
  }

  found.merge_across_warp();
  if (blockDim.x > kWarpSize) {
    if (lane_id() == 0) by_warp[threadIdx.x / kWarpSize] = found;
    __syncthreads();
    if (threadIdx.x >= kWarpSize) return;
    found = threadIdx.x < blockDim.x / kWarpSize ? by_warp[threadIdx.x] : nothing;
    found.merge_across_warp();
  }
  if (threadIdx.x > 0) return;
  const auto find = [&](const auto& extreme) {
    return Found<T>{item_at(extreme.stretch), extreme.stretch};
  };
  write_results(Moments<T>::of(found.tally, planes.count, origin), planes.count, find(found.min),
                find(found.max), blockIdx.y * gridDim.x + blockIdx.x, outputs);
}

}  // namespace cudatensor::reduce
