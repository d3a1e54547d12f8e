// The least k entries of each row, in order, by finding a bound on them and sorting only what lies
// within it.
#include "kernels/sort/block.cuh"
#include "kernels/sort/bound.cuh"
#include "kernels/sort/launch.cuh"
#include "kernels/warp.cuh"
#include "tensor/allocation.hpp"

namespace cudatensor::sorting {
namespace {

constexpr uint32_t kMinimaWarps = 8;
constexpr uint64_t kMinimaBlocks = 8;  // On a multiprocessor.
constexpr int kMinimaLoads = kMaxGroupSize / kWarpSize;
constexpr int kSelectLoads = 8;
constexpr uint32_t kMinSelectThreads = 128;
constexpr uint32_t kMinCandidates = 64;
constexpr uint32_t kMaxQuickK = 16;  // For `bound_by_warps`, which takes room for 32 k entries.

// The items that a block selects among: a whole row, or k of its groups. The blocks along grid y
// may share those groups out, and each then makes a run.
template <class Bits>
struct Field {
  uint32_t size;
  int log2_group_size;
  const int32_t* groups;  // [rows, k], in the order of their minima; or null.
  const Bits* minima;
  Runs<Bits> runs;

  __host__ __device__ uint32_t blocks() const { return runs.entries != nullptr ? kRuns : 1; }
  __host__ __device__ uint32_t share() const { return blocks() > 1 ? size / kRuns : size; }

  // Each of the groups holds an entry up to this one.
  __device__ Entry<Bits> bound(uint32_t k) const {
    const size_t last = size_t{blockIdx.x} * k + k - 1;
    return make_entry(minima[last], ((groups[last] + 1U) << log2_group_size) - 1);
  }
};

// Calls `visit` with this thread's share of some of the field's entries.
template <class Bits, class Visit>
__device__ void visit_part(const Job<Bits>& job, const Row<Bits>& row, const Field<Bits>& field,
                           uint32_t begin, uint32_t end, Visit visit) {
  for (uint32_t first = begin + threadIdx.x; first < end; first += kSelectLoads * blockDim.x) {
    Entry<Bits> entries[kSelectLoads];
    load_entries(row, job.length, entries, [&](int load) -> uint32_t {
      const uint32_t i = first + load * blockDim.x;
      if (field.groups == nullptr) return i;
      const int shift = field.log2_group_size;
      const uint32_t group = field.groups[size_t{blockIdx.x} * job.k + min(i >> shift, job.k - 1)];
      return i < end ? group << shift | (i & ((1U << shift) - 1)) : job.length;
    });
#pragma unroll
    for (const Entry<Bits> entry : entries) {
      if (static_cast<int32_t>(entry) >= 0) visit(entry);
    }
  }
}

// The same, of all that are this block's.
template <class Bits, class Visit>
__device__ void visit_field(const Job<Bits>& job, const Row<Bits>& row, const Field<Bits>& field,
                            Visit visit) {
  visit_part(job, row, field, blockIdx.y * field.share(), (blockIdx.y + 1) * field.share(), visit);
}

__host__ __device__ bool has_quick_bound(uint32_t k, uint32_t threads) {
  return k <= kMaxQuickK && k * kWarpSize <= threads;
}

// Each warp finds the least entry of its share. The kth of these bounds k entries, and mostly few
// more: about 32 k if the row is in order. The block must have k warps.
template <class Bits>
__device__ Entry<Bits> bound_by_warps(const Job<Bits>& job, const Row<Bits>& row,
                                      const Field<Bits>& field) {
  using T = Entry<Bits>;
  __shared__ T minima[kMaxThreads / kWarpSize];
  T least = kPadding<T>;
  visit_field(job, row, field, [&](T entry) { least = std::min(least, entry); });
  least = warp_min(least);
  if (lane_id() == 0) minima[threadIdx.x / kWarpSize] = least;
  __syncthreads();

  return nth_least_in_warp(lane_id() < blockDim.x / kWarpSize ? minima[lane_id()] : kPadding<T>,
                           job.k);
}

// The greatest entry of the first groups that hold k, even if one is the short end of the row.
// Where the row is in order or all ties, few others lie within it.
template <class Bits>
__device__ Entry<Bits> bound_by_first_groups(const Job<Bits>& job, const Row<Bits>& row,
                                             const Field<Bits>& field) {
  using T = Entry<Bits>;
  __shared__ T inverses[kMaxThreads / kWarpSize];
  T greatest = 0;
  visit_part(job, row, field, 0, min(job.k + (1U << field.log2_group_size), field.size),
             [&](T entry) { greatest = std::max(greatest, entry); });
  const T inverse = warp_min(~greatest);
  if (lane_id() == 0) inverses[threadIdx.x / kWarpSize] = inverse;
  __syncthreads();
  return ~warp_min(inverses[lane_id() % (blockDim.x / kWarpSize)]);
}

// Collects the entries up to a bound that leaves from k to `room` of them, and sorts these.
template <class Bits>
__global__ void __launch_bounds__(kMaxThreads)
    select(const Job<Bits> job, const Field<Bits> field, const uint32_t room) {
  using T = Entry<Bits>;
  __shared__ uint32_t collected;
  if (job.is_inner || field.groups != nullptr) take_turn();
  const Row<Bits> row = job.row(blockIdx.x);
  T* const candidates = shared_array<T>();
  // A quick bound will do, unless the least items lie close together.
  const auto bound_for = [&](int attempt) {
    if (field.groups == nullptr) {
      if (attempt == 0 && has_quick_bound(job.k, blockDim.x))
        return bound_by_warps(job, row, field);
    } else if (attempt < 2) {
      return attempt == 0 ? field.bound(job.k) : bound_by_first_groups(job, row, field);
    }
    return find_bound(row, job.length, job.k, room,
                      [&](auto visit) { visit_field(job, row, field, visit); });
  };

  uint32_t count = UINT32_MAX;
#pragma unroll 1
  for (int attempt = 0; count > room; ++attempt) {
    const T bound = bound_for(attempt);
    if (threadIdx.x == 0) collected = 0;
    __syncthreads();
    visit_field(job, row, field, [&](T entry) {
      if (entry > bound) return;
      if (const uint32_t place = atomicAdd(&collected, 1); place < room) candidates[place] = entry;
    });
    __syncthreads();
    count = collected;
  }
  const T* sorted = rank_sort(candidates, candidates + room, count, threadIdx.x, blockDim.x);
  if (field.blocks() > 1) return field.runs.write(sorted, count);
  write_sorted(row, sorted, job.k, threadIdx.x, blockDim.x);
}

template <class Bits>
void select_among(const Job<Bits>& job, const Field<Bits>& field, const Stream& stream) {
  const DeviceInfo& device = stream.device().info();
  // With few rows, more threads shorten the wait. With many, they would idle through the sort.
  const bool few_rows = job.rows <= 2U * device.multiprocessors;
  const uint32_t items_per_thread = few_rows ? kSelectLoads / 2 : 2 * kSelectLoads;
  const uint32_t threads = round_up(
      std::clamp(field.share() / items_per_thread, kMinSelectThreads, kMaxThreads), kWarpSize);
  const uint32_t wanted = (has_quick_bound(job.k, threads) ? kWarpSize : 2) * job.k;
  const uint32_t room =
      std::min(std::max(wanted, kMinCandidates), block_capacity(sizeof(Entry<Bits>), device) / 2);
  const Grid grid{job.rows, threads, 2 * room * sizeof(Entry<Bits>),
                  job.is_inner || field.groups != nullptr, field.blocks()};
  launch(select<Bits>, grid, stream, job, field, room);
}

// Writes the least key of each group to `minima`, which is [rows, groups].
template <class Bits>
__global__ void __launch_bounds__(kMinimaWarps* kWarpSize)
    find_minima(const Job<Bits> job, const int log2_group_size, const uint32_t groups,
                const uint32_t blocks_per_row, const bool is_one_wave, Bits* const minima) {
  // After several waves, the next kernel's blocks would crowd into the first free multiprocessors.
  if (is_one_wave) let_next_start();
  if (job.is_inner) wait_for_previous();
  const uint32_t number = blockIdx.x / blocks_per_row;
  const uint32_t warp = blockIdx.x % blocks_per_row * kMinimaWarps + threadIdx.x / kWarpSize;
  const uint32_t first = warp * kMaxGroupSize;
  const Row<Bits> row = job.row(number);
  const uint32_t lane = lane_id();

  // Repeating the row's last item leaves the last group's minimum as it is.
  Bits items[kMinimaLoads];
#pragma unroll
  for (int i = 0; i < kMinimaLoads; ++i) {
    items[i] = row.item(min(first + i * kWarpSize + lane, job.length - 1));
  }
  Bits own = 0;
#pragma unroll
  for (int i = 0; i < kMinimaLoads; ++i) {
    const Bits least = warp_min(job.codec.encode(items[i]));
    if (lane == i) own = least;
  }
  const uint32_t loads_per_group = (1U << log2_group_size) / kWarpSize;
  for (uint32_t distance = 1; distance < loads_per_group; distance *= 2) {
    own = std::min<Bits>(own, __shfl_down_sync(kAllLanes, own, distance));
  }
  const uint32_t group = (first + lane * kWarpSize) >> log2_group_size;
  if (lane < kMinimaLoads && (lane & (loads_per_group - 1)) == 0 && group < groups) {
    minima[size_t{number} * groups + group] = own;
  }
}

}  // namespace

template <class Bits>
void TopK<Bits>::select(const Job<Bits>& job, const Stream& stream) {
  select_among(job, {job.length}, stream);
}

// The least k entries lie in the k groups with the least minima. Groups are runs of items, so
// ordering tied minima by their group's number orders them by their index too.
template <class Bits>
void TopK<Bits>::narrow(const Job<Bits>& job, const Stream& stream) {
  const size_t rows = job.rows;
  const uint32_t size = group_size(job);
  const int log2_size = __builtin_ctz(size);
  const uint32_t groups = divide_up(job.length, size);
  const Allocation key_memory = stream.scratch(rows * (groups + job.k) * sizeof(Bits));
  const Allocation group_memory = stream.scratch(rows * job.k * sizeof(int32_t));
  auto* const minima = static_cast<Bits*>(key_memory.data());
  auto* const best_minima = minima + rows * groups;
  auto* const best_groups = static_cast<int32_t*>(group_memory.data());

  const uint32_t blocks_per_row = divide_up(job.length, kMinimaWarps * kMaxGroupSize);
  const Grid grid{rows * blocks_per_row, kMinimaWarps * kWarpSize, 0, job.is_inner};
  const bool is_one_wave = grid.blocks <= kMinimaBlocks * stream.device().info().multiprocessors;
  launch(find_minima<Bits>, grid, stream, job, log2_size, groups, blocks_per_row, is_one_wave,
         minima);

  const Layout among_groups{job.rows, 1, groups, job.k, {groups}, {job.k}, {job.k}};
  CudaSort<Bits>::run({among_groups, {}, minima, best_minima, best_groups, true}, stream);
  Field<Bits> field{job.k * size, log2_size, best_groups, best_minima};
  if (rows > kThresholds.shared_rows || field.size < kThresholds.shared_min_selected_among) {
    return select_among(job, field, stream);
  }
  static_assert(kMinGroupSize % kRuns == 0, "the blocks' shares are equal");
  Allocation run_memory;
  field.runs = Runs<Bits>::make(rows, job.k, run_memory, stream);
  select_among(job, field, stream);
  RunSort<Bits>::merge_runs(job, field.runs, stream);
}

CUDATENSOR_INSTANTIATE_FOR_EACH_WIDTH(TopK);

}  // namespace cudatensor::sorting
