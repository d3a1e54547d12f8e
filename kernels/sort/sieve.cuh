// A short way to a few of up to 1,024 floats that can be loaded in fours, such as a classifier's
// scores. The kth best of the lanes' best items bounds the result, and mostly few others.
#pragma once

#include <array>

#include "kernels/sort/plan.hpp"
#include "kernels/warp.cuh"

namespace cudatensor::sorting {

struct Sieve {
  static constexpr int kLoads = 8;
  static constexpr uint32_t kMaxK = 16;

  static bool suits(const Job<uint32_t>& job) {
    const auto offsets = reinterpret_cast<uintptr_t>(job.input_data) |
                         (job.input.outer | job.input.inner | job.length) * sizeof(float);
    return job.codec.float_sign != 0 && job.input.item == 1 && offsets % sizeof(float4) == 0 &&
           job.length <= 4 * kLoads * kWarpSize && job.length >= 4 * kWarpSize && job.k <= kMaxK;
  }

  /// For a warp, in a block of `Warps`. Returns false, with nothing written, where ties or NaN
  /// spoil it.
  template <int Warps>
  static __device__ bool select(const Row<uint32_t>& row, uint32_t length, uint32_t k) {
    __shared__ Entry<uint32_t> passed[Warps][kWarpSize];
    __shared__ uint32_t counts[Warps];
    const uint32_t warp = threadIdx.x / kWarpSize;
    const uint32_t lane = lane_id();
    const auto* const fours = reinterpret_cast<const float4*>(row.input);
    const float sign = (row.codec.flip & 1) != 0 ? -1 : 1;  // Times this, the best is the least.

    float4 loaded[kLoads];
#pragma unroll
    for (int i = 0; i < kLoads; ++i) loaded[i] = fours[min(lane + i * kWarpSize, length / 4 - 1)];
    if (lane == 0) counts[warp] = 0;
    float leasts[kLoads];
    float least = INFINITY;
    float sum = 0;
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      const auto [x, y, z, w] = loaded[i];
      sum += x + y + (z + w);
      leasts[i] = lane + i * kWarpSize < length / 4
                      ? fminf(fminf(sign * x, sign * y), fminf(sign * z, sign * w))
                      : NAN;
      least = fminf(least, leasts[i]);
    }
    if (__any_sync(kAllLanes, isnan(sum))) return false;
    const uint32_t key = nth_least_in_warp(row.codec.encode(__float_as_uint(sign * least)), k);
    const float bound = sign * __uint_as_float(row.codec.decode(key));

    uint32_t loads = 0;
#pragma unroll
    for (int i = 0; i < kLoads; ++i) loads |= (leasts[i] <= bound ? 1 : 0) << i;
    if (__any_sync(kAllLanes, __popc(loads) > kLoads / 2)) return false;
    __syncwarp();
#pragma unroll 1
    for (; loads != 0; loads &= loads - 1) {
      const uint32_t four = lane + (__ffs(loads) - 1) * kWarpSize;
      const auto items = bit_cast<std::array<float, 4>>(fours[four]);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (sign * items[i] > bound) continue;
        if (const uint32_t place = atomicAdd(&counts[warp], 1); place < kWarpSize)
          passed[warp][place] =
              make_entry(row.codec.encode(__float_as_uint(items[i])), 4 * four + i);
      }
    }
    __syncwarp();
    const uint32_t count = counts[warp];
    if (count < k || count > kWarpSize) return false;
    if (lane >= count) return true;
    const Entry<uint32_t> own = passed[warp][lane];
    uint32_t place = 0;
#pragma unroll 1
    for (uint32_t other = 0; other < count; ++other) place += passed[warp][other] < own;
    if (place < k) row.write(place, own);
    return true;
  }
};

}  // namespace cudatensor::sorting
