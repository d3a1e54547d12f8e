// The least k entries of each long row, in order, with nearly all of the row read only once. Each
// group of items is stood for by its least entry, its leader. With many more groups than k, few
// hold a second entry of the result, and only those are read again.
#include "kernels/sort/block.cuh"
#include "kernels/sort/bound.cuh"
#include "kernels/sort/launch.cuh"
#include "kernels/warp.cuh"
#include "tensor/allocation.hpp"

namespace cudatensor::sorting {
namespace {

constexpr uint32_t kLeaderWarps = 8;
constexpr int kGroupLoads = kLedGroupSize / kWarpSize;
constexpr int kLeaderLoads = 4;
constexpr int kRereadLoads = 4;

template <class Bits>
struct alignas(16) Leader {
  Entry<Bits> entry;
  Bits next_key;  // That of the group's second least entry.
};

// `leaders` is [rows, groups].
template <class Bits>
__global__ void __launch_bounds__(kLeaderWarps* kWarpSize)
    find_leaders(const Job<Bits> job, const uint32_t groups, Leader<Bits>* const leaders) {
  constexpr Bits kLast = KeyCodec<Bits>::kOnes;
  let_next_start();
  if (job.is_inner) wait_for_previous();
  const Row<Bits> row = job.row(blockIdx.y);
  const uint32_t group = warp_id();
  if (group >= groups) return;
  const uint32_t first = group * kLedGroupSize + lane_id();

  Bits keys[kGroupLoads];
  if (row.input_step == 1 && group + 1 < groups) {
    // These loads leave the leaders in the cache.
    const Bits* const items = row.input + first;
#pragma unroll
    for (int i = 0; i < kGroupLoads; ++i) keys[i] = row.codec.encode(__ldcs(items + i * kWarpSize));
  } else {
    Entry<Bits> entries[kGroupLoads];
    load_entries(row, job.length, entries, [&](int i) { return first + i * kWarpSize; });
#pragma unroll
    for (int i = 0; i < kGroupLoads; ++i) keys[i] = entries[i] >> kIndexBits;
  }

  Bits least = kLast;
  Bits next = kLast;
  int load = 0;
#pragma unroll
  for (int i = 0; i < kGroupLoads; ++i) {
    if (keys[i] < least) load = i;
    next = std::min(next, std::max(least, keys[i]));
    least = std::min(least, keys[i]);
  }
  const Entry<Bits> own = make_entry(least, first + load * kWarpSize);
  const Entry<Bits> leader = warp_min(own);
  next = warp_min(own == leader ? next : least);
  if (lane_id() == 0) leaders[size_t{blockIdx.y} * groups + group] = {leader, next};
}

template <class T>
__device__ T block_min(T value) {
  __shared__ T minima[kWarpSize];
  value = warp_min(value);
  __syncthreads();
  if (lane_id() == 0) minima[threadIdx.x / kWarpSize] = value;
  __syncthreads();
  return warp_min(minima[lane_id()]);
}

// One row, as its block of kMaxThreads sees it.
template <class Bits>
struct LedRow {
  using T = Entry<Bits>;

  Row<Bits> row;
  uint32_t length;
  const Leader<Bits>* leaders;
  uint32_t groups;
  uint16_t* listed;  // In shared memory: the groups to read again.

  template <class Visit>
  __device__ void visit_leaders(Visit visit) const {
#pragma unroll 1
    for (uint32_t first = threadIdx.x; first < groups; first += kLeaderLoads * blockDim.x) {
      Leader<Bits> loaded[kLeaderLoads];
#pragma unroll
      for (int i = 0; i < kLeaderLoads; ++i)
        loaded[i] = leaders[min(first + i * blockDim.x, groups - 1)];
#pragma unroll
      for (int i = 0; i < kLeaderLoads; ++i) {
        if (first + i * blockDim.x < groups) visit(loaded[i]);
      }
    }
  }

  __device__ T least_of_own_leaders() const {
    T least = kPadding<T>;
    visit_leaders([&](const Leader<Bits>& leader) { least = std::min(least, leader.entry); });
    return least;
  }

  // The greatest entry in three groups around the least one. They hold more than any k.
  __device__ T bound_of_neighbours() const {
    static_assert(kThresholds.leaders_max_k <= 2 * kLedGroupSize);
    const uint32_t best = static_cast<uint32_t>(block_min(least_of_own_leaders())) / kLedGroupSize;
    const uint32_t first = (min(max(best, 1U), groups - 2) - 1) * kLedGroupSize;
    T entry[1];
    load_entries(row, length, entry,
                 [&](int) { return min(first + threadIdx.x % (3 * kLedGroupSize), length - 1); });
    return ~block_min<T>(~entry[0]);
  }

  // Mostly a little above the kth entry, and at little cost: the median over the warps of what
  // bounds a warp's share of k.
  __device__ T guess_bound(uint32_t k) const {
    __shared__ T guesses[kWarpSize];
    const T guess = nth_least_in_warp(least_of_own_leaders(), k / kWarpSize + 2);
    if (lane_id() == 0) guesses[threadIdx.x / kWarpSize] = guess;
    __syncthreads();
    const bool is_median =
        __popc(__ballot_sync(kAllLanes, guesses[lane_id()] < guess)) == kWarpSize / 2;
    __shared__ T median;
    if (is_median && lane_id() == 0) median = guess;
    __syncthreads();
    return median;
  }

  // Visits the entries up to `bound`. It gives up if more than `most` groups must be read again.
  template <class Visit>
  __device__ bool visit_entries(T bound, uint32_t most, Visit visit) const {
    __shared__ uint32_t count;
    __syncthreads();
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
    visit_leaders([&](const Leader<Bits>& leader) {
      if (leader.entry > bound) return;
      const uint32_t group = static_cast<uint32_t>(leader.entry) / kLedGroupSize;
      if (make_entry(leader.next_key, group * kLedGroupSize) > bound) return visit(leader.entry);
      listed[atomicAdd(&count, 1)] = group;
    });
    __syncthreads();
    if (count > most) return false;
    const uint32_t end = count * kLedGroupSize;
#pragma unroll 1
    for (uint32_t first = threadIdx.x; first < end; first += kRereadLoads * blockDim.x) {
      T entries[kRereadLoads];
      load_entries(row, length, entries, [&](int load) {
        const uint32_t i = first + load * blockDim.x;
        return i < end ? listed[i / kLedGroupSize] * kLedGroupSize + i % kLedGroupSize : length;
      });
#pragma unroll
      for (const T entry : entries) {
        if (entry <= bound && static_cast<int32_t>(entry) >= 0) visit(entry);
      }
    }
    return true;
  }
};

template <class Bits>
__global__ void __launch_bounds__(kMaxThreads)
    follow_leaders(const Job<Bits> job, const uint32_t groups, const Leader<Bits>* const leaders) {
  using T = Entry<Bits>;
  static_assert(kThresholds.leaders_max_groups * sizeof(uint16_t) <= kLedRoom * sizeof(T));
  __shared__ uint32_t collected;
  T* const candidates = shared_array<T>();
  T* const spare = candidates + kLedRoom;
  const LedRow<Bits> led{job.row(blockIdx.x), job.length, leaders + size_t{blockIdx.x} * groups,
                         groups, reinterpret_cast<uint16_t*>(spare)};
  take_turn();

  // So many groups to read again mean that the row is in order, or else that its best items tie,
  // as in a picture's white areas. Each has a closer bound, which is tried in turn.
  const uint32_t crowd = 16 + job.k / 2;
  T bound = led.guess_bound(job.k);
  uint32_t count = 0;
#pragma unroll 1
  for (int attempt = 0;; ++attempt) {
    if (threadIdx.x == 0) collected = 0;
    const auto collect = [&](T entry) {
      if (const uint32_t place = atomicAdd(&collected, 1); place < kLedRoom)
        candidates[place] = entry;
    };
    const bool is_crowded = !led.visit_entries(bound, attempt < 2 ? crowd : groups, collect);
    if (is_crowded && attempt == 0) {
      bound = std::min(bound, led.bound_of_neighbours());
      continue;
    }
    __syncthreads();
    count = collected;
    const bool by_leaders = is_crowded || count < job.k;
    if (!by_leaders && count <= kLedRoom) break;
    const uint32_t room = by_leaders ? job.k + job.k / 2 : kLedRoom;
    const T found = find_bound(led.row, job.length, job.k, room, [&](auto visit) {
      if (by_leaders) {
        led.visit_leaders([&](const Leader<Bits>& leader) { visit(leader.entry); });
      } else {
        led.visit_entries(bound, groups, visit);
      }
    });
    bound = is_crowded ? std::min(bound, found) : found;
  }
  write_sorted(led.row, rank_sort(candidates, spare, count, threadIdx.x, blockDim.x), job.k,
               threadIdx.x, blockDim.x);
}

}  // namespace

template <class Bits>
void LedTopK<Bits>::leaders(const Job<Bits>& job, const Stream& stream) {
  static_assert(kThresholds.leaders_min_groups >= kMaxThreads, "each thread needs a leader");
  static_assert(kThresholds.leaders_max_k / kWarpSize + 2 <= kWarpSize);
  const uint32_t groups = divide_up(job.length, kLedGroupSize);
  const Allocation memory = stream.scratch(size_t{job.rows} * groups * sizeof(Leader<Bits>));
  auto* const leaders = static_cast<Leader<Bits>*>(memory.data());
  const Grid of_groups{divide_up(groups, kLeaderWarps), kLeaderWarps * kWarpSize, 0, job.is_inner,
                       job.rows};
  launch(find_leaders<Bits>, of_groups, stream, job, groups, leaders);
  const Grid of_rows{job.rows, kMaxThreads, 2 * kLedRoom * sizeof(Entry<Bits>), true};
  launch(follow_leaders<Bits>, of_rows, stream, job, groups, leaders);
}

CUDATENSOR_INSTANTIATE_FOR_EACH_WIDTH(LedTopK);

}  // namespace cudatensor::sorting
