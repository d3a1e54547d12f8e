// A few small planes are a matter of waiting, not of bandwidth. A block takes each, and keeps many
// loads under way. A warp's threads share one origin, so their sums merge by adding. Internal.
#pragma once

#include "kernels/reduce/reader.cuh"
#include "kernels/reduce/summary.hpp"
#include "kernels/warp.cuh"

namespace cudatensor::reduce {

inline constexpr int kMaxSmallThreads = 1024;
/// The loads that a thread has under way. With the few, they must be all of its share.
inline constexpr int kFewLoads = 2;
template <class T>
inline constexpr int kManyLoads = sizeof(T) < 8 ? 8 : 4;

/// The extremes that some threads have seen of a plane.
template <class T>
struct Extremes {
  Extreme<End::least, Value<T>, uint32_t> min;
  Extreme<End::greatest, Value<T>, uint32_t> max;

  /// In order of index.
  __device__ void add(Value<T> item, uint32_t index) {
    if (!(item >= min.value) & !is_nan(min.value)) min = {item, index};
    if (!(item <= max.value) & !is_nan(max.value)) max = {item, index};
  }

  __device__ Extremes across_warp() const {
    const Value<T> least = warp_reduce(min.value, further<End::least, Value<T>>);
    const Value<T> greatest = warp_reduce(max.value, further<End::greatest, Value<T>>);
    return {{least, warp_min(is_tie(min.value, least) ? min.stretch : UINT32_MAX)},
            {greatest, warp_min(is_tie(max.value, greatest) ? max.stretch : UINT32_MAX)}};
  }
};

template <class T>
__device__ Tally<T> across_warp(const Tally<T>& own) {
  return {warp_sum(own.sum), warp_sum(own.squares), warp_sum(own.deviations),
          warp_sum(own.squared_deviations)};
}

template <class T>
__device__ ExactMoments<T> across_warp(const ExactMoments<T>& own, Value<T> /*origin*/, Count all) {
  return {all.items, warp_sum(own.sum), warp_sum(own.squares)};
}

/// CentredMoments::merge for all lanes at once, about an `origin` that they agree on.
template <class T>
__device__ CentredMoments<T> across_warp(const CentredMoments<T>& own, Value<T> origin, Count all) {
  const auto count = static_cast<double>(own.count);
  const double own_offset = difference(own.origin, origin) + own.offset;
  const double offset = warp_sum(count * own_offset) * all.reciprocal;
  const double gap = own_offset - offset;
  return {all.items,
          warp_sum(own.sum),
          warp_sum(own.squares),
          origin,
          offset,
          warp_sum(own.scatter + count * gap * gap)};
}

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

/// Each warp must have an item, and no more than kMaxRun.
template <class T, int kLoads>
__global__ __launch_bounds__(kMaxSmallThreads) void summarise_small(const Outputs outputs,
                                                                    const SmallPlanes<T> planes) {
  struct Findings {
    Value<T> origin;
    Tally<T> tally;
    Extremes<T> extremes;
  };
  __shared__ __align__(16) uint8_t memory[kMaxSmallThreads / kWarpSize * sizeof(Findings)];
  auto* const by_warp = reinterpret_cast<Findings*>(memory);
  const auto count = static_cast<uint32_t>(planes.count.items);
  __builtin_assume(planes.count.items > 0 && planes.count.items <= INT32_MAX);
  const T* const start =
      planes.data + blockIdx.y * planes.image_stride + blockIdx.x * planes.channel_stride;
  const auto item_at = [&](uint32_t index) { return start[index * planes.item_stride]; };
  const auto load = [&](T(&items)[kLoads], uint32_t first) {
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      if (first + i * blockDim.x < count) items[i] = item_at(first + i * blockDim.x);
    }
  };

  // A tiny plane is one run, which saves a step of merging.
  constexpr bool kIsTiny = kLoads == kFewLoads;
  const uint32_t origin_index = kIsTiny ? 0 : threadIdx.x - lane_id();
  const Value<T> origin = item_at(origin_index);
  const Findings nothing{origin, {}, {{origin, origin_index}, {origin, origin_index}}};
  Findings found = nothing;
  T next[kLoads];
  load(next, threadIdx.x);
#pragma unroll 1
  for (uint32_t first = threadIdx.x; first < count; first += kLoads * blockDim.x) {
    T items[kLoads];
#pragma unroll
    for (int i = 0; i < kLoads; ++i) items[i] = next[i];
    if constexpr (!kIsTiny) load(next, first + kLoads * blockDim.x);
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      if (first + i * blockDim.x >= count) break;
      found.tally += Tally<T>::of(items[i], origin);
      found.extremes.add(items[i], first + i * blockDim.x);
    }
    if constexpr (kIsTiny) break;
  }
  found = {origin, across_warp(found.tally), found.extremes.across_warp()};

  const uint32_t first_of_warp = lane_id() * kWarpSize;  // Of the one that this lane will merge.
  const bool has_warp = first_of_warp < blockDim.x;
  if (!kIsTiny || blockDim.x > kWarpSize) {
    if (lane_id() == 0) by_warp[threadIdx.x / kWarpSize] = found;
    __syncthreads();
    if (threadIdx.x >= kWarpSize) return;
    found = has_warp ? by_warp[lane_id()] : nothing;
    found.extremes = found.extremes.across_warp();
    if constexpr (kIsTiny) found.tally = across_warp(found.tally);
  }
  Moments<T> moments;
  if constexpr (kIsTiny) {
    moments = Moments<T>::of(found.tally, planes.count, origin);
  } else {
    const int left_over = static_cast<int>(count % blockDim.x - first_of_warp);
    const int seen = count / blockDim.x * kWarpSize + min(max(left_over, 0), int{kWarpSize});
    moments = across_warp(Moments<T>::of(found.tally, has_warp ? seen : 0, found.origin), origin,
                          planes.count);
  }
  if (threadIdx.x > 0) return;
  const auto find = [&](const auto& extreme) {
    return Found<T>{item_at(extreme.stretch), extreme.stretch};
  };
  write_results(moments, planes.count, find(found.extremes.min), find(found.extremes.max),
                blockIdx.y * gridDim.x + blockIdx.x, outputs);
}

}  // namespace cudatensor::reduce
