// What the 32 lanes of a warp compute together. All must call, and all get their result.
// Internal.
#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/warp_size.hpp"

namespace cudatensor {

inline constexpr unsigned kAllLanes = 0xffff'ffff;

__device__ inline uint32_t lane_id() { return threadIdx.x % kWarpSize; }

/// This warp's number in the grid.
__device__ inline uint64_t warp_id() {
  return uint64_t{blockIdx.x} * (blockDim.x / kWarpSize) + threadIdx.x / kWarpSize;
}

template <class T>
__device__ T shuffle_xor(T value, int distance) {
  if constexpr (sizeof(T) > sizeof(uint64_t)) {
    const __uint128_t high = shuffle_xor(static_cast<uint64_t>(value >> 64), distance);
    return high << 64 | shuffle_xor(static_cast<uint64_t>(value), distance);
  } else {
    return __shfl_xor_sync(kAllLanes, value, distance);
  }
}

template <class T, class Combine>
__device__ T warp_reduce(T value, Combine combine) {
#pragma unroll
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
    value = combine(value, shuffle_xor(value, distance));
  }
  return value;
}

template <class T>
__device__ T warp_sum(T value) {
  return warp_reduce(value, [](T a, T b) { return a + b; });
}

/// For unsigned integers of any width.
template <class T>
__device__ T warp_min(T value) {
  if constexpr (sizeof(T) > sizeof(uint32_t)) {
    using Half = std::conditional_t<sizeof(T) == 8, uint32_t, uint64_t>;
    constexpr int kHalfBits = 8 * sizeof(Half);
    const auto own_high = static_cast<Half>(value >> kHalfBits);
    const Half high = warp_min(own_high);
    return T{high} << kHalfBits | warp_min(own_high == high ? static_cast<Half>(value) : ~Half{0});
  } else {
#if __CUDA_ARCH__ >= 800
    return __reduce_min_sync(kAllLanes, uint32_t{value});
#else
    return warp_reduce(uint32_t{value}, [](uint32_t a, uint32_t b) { return min(a, b); });
#endif
  }
}

/// Counted from 1, of the values that differ. With fewer than `n` of them it is the type's
/// greatest.
template <class T>
__device__ T nth_least_in_warp(T value, uint32_t n) {
  T least = value;
#pragma unroll 1
  for (uint32_t place = 0; place < n; ++place) {
    least = warp_min(value);
    if (value == least) value = ~T{0};
  }
  return least;
}

/// The sum over the lanes before this one.
__device__ inline uint32_t warp_sum_before(uint32_t value) {
  uint32_t sum = value;
#pragma unroll
  for (uint32_t distance = 1; distance < kWarpSize; distance *= 2) {
    const uint32_t earlier = __shfl_up_sync(kAllLanes, sum, distance);
    if (lane_id() >= distance) sum += earlier;
  }
  return sum - value;
}

}  // namespace cudatensor
