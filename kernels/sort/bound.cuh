// How a block finds a bound on the least entries of a row, without sorting it.
#pragma once

#include "kernels/sort/plan.hpp"
#include "kernels/warp.cuh"

namespace cudatensor::sorting {

inline constexpr int kBoundBits = 10;
inline constexpr uint32_t kBoundDigits = 1 << kBoundBits;

// Where a running total of counts reaches some number. nvcc reads it as 16 bytes, so it has as
// many.
struct alignas(16) Crossing {
  uint32_t digit;
  uint32_t before;  // The total without this digit,
  uint32_t after;   // and with it.
};

// Among the lanes' counts, with the total starting from `start`.
__device__ inline Crossing find_crossing(uint32_t count, uint32_t start, uint32_t wanted) {
  const uint32_t before = start + warp_sum_before(count);
  const uint32_t lane = __popc(__ballot_sync(kAllLanes, before + count < wanted));
  return {lane, __shfl_sync(kAllLanes, before, lane), __shfl_sync(kAllLanes, before + count, lane)};
}

// Among a histogram's counts, taken by one warp as 32 lines of 32.
__device__ inline Crossing find_crossing(const uint32_t (&counts)[kBoundDigits], uint32_t start,
                                         uint32_t wanted) {
  static_assert(kBoundDigits == kWarpSize * kWarpSize);
  const uint32_t lane = lane_id();
  uint32_t in_line = 0;
#pragma unroll 8
  for (uint32_t i = 0; i < kWarpSize; ++i) in_line += counts[lane * kWarpSize + (i ^ lane)];
  const Crossing line = find_crossing(in_line, start, wanted);
  Crossing found = find_crossing(counts[line.digit * kWarpSize + lane], line.before, wanted);
  found.digit += line.digit * kWarpSize;
  return found;
}

/// Learns the digits of the kth entry from the top, until no more than `room` entries start with
/// those digits or lesser ones. Returns the greatest entry that does. `visit_all` calls its
/// argument with this thread's share of the entries, of which there are k at least.
template <class Bits, class VisitAll>
__device__ Entry<Bits> find_bound(const Row<Bits>& row, uint32_t length, uint32_t k, uint32_t room,
                                  const VisitAll& visit_all) {
  using T = Entry<Bits>;
  __shared__ uint32_t histogram[kBoundDigits];
  __shared__ Crossing crossing;

  const Bits first_key = row.codec.encode(row.item(0));
  T prefix = 0;
  int unknown_bits = 8 * sizeof(Bits) + kIndexBits;
  Crossing found{0, 0, 0};
  do {
    // Past the key, skip the bits that no index uses.
    if (unknown_bits == kIndexBits) unknown_bits -= __clz(length);
    const int shift = max(unknown_bits - kBoundBits, unknown_bits > kIndexBits ? kIndexBits : 0);
    const uint32_t digits = 1U << (unknown_bits - shift);

    for (uint32_t i = threadIdx.x; i < kBoundDigits; i += blockDim.x) histogram[i] = 0;
    __syncthreads();
    bool ties = true;
    visit_all([&](T entry) {
      const T digit = (entry - prefix) >> shift;  // Huge if the entry lies below the prefix.
      if (digit >= digits) return;
      atomicAdd(&histogram[static_cast<uint32_t>(digit)], 1);
      ties &= static_cast<Bits>(entry >> kIndexBits) == first_key;
    });
    ties = __syncthreads_and(ties);
    if (threadIdx.x < kWarpSize) {
      found = find_crossing(histogram, found.before, k);
      if (threadIdx.x == 0) crossing = found;
    }
    __syncthreads();
    found = crossing;
    prefix |= T{found.digit} << shift;
    unknown_bits = shift;
    // Where a row is blank but for a few items, the rest of the key needs no search.
    if (ties && unknown_bits > kIndexBits) {
      prefix = make_entry(first_key, 0);
      unknown_bits = kIndexBits;
    }
  } while (found.after > room);
  return prefix | ((T{1} << unknown_bits) - 1);
}

}  // namespace cudatensor::sorting
