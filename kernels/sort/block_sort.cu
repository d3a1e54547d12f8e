// Sorts of rows that fit in shared memory. A team of threads takes each row, and a block holds as
// many teams as fit; or, if there are very few rows, many blocks share each.
#include "kernels/sort/block.cuh"
#include "kernels/sort/launch.cuh"
#include "kernels/warp.cuh"

namespace cudatensor::sorting {
namespace {

constexpr uint32_t kThreadsToFill = 128;
constexpr int kSpreadLoads = 4;
constexpr uint32_t kSectorItems = 8;

struct Teams {
  uint32_t size;
  uint32_t entries;  // Of shared memory, for each.
  uint32_t per_block;
};

// A thread's place among the teams.
struct Seat {
  __device__ Seat(const Teams& teams, uint32_t rows)
      : team(threadIdx.x / teams.size),
        row(blockIdx.x * teams.per_block + team),
        works(team < teams.per_block && row < rows),
        member(works ? threadIdx.x % teams.size : kIdle) {}

  uint32_t team;
  uint32_t row;
  bool works;
  int member;
};

template <class Bits>
__global__ void __launch_bounds__(kMaxThreads)
    sort_by_rank(const Job<Bits> job, const Teams teams) {
  if (job.is_inner) take_turn();
  const Seat seat(teams, job.rows);
  const Row<Bits> row = job.row(seat.row);
  Entry<Bits>* const entries = shared_array<Entry<Bits>>() + seat.team * teams.entries;
#pragma unroll 1
  for (uint32_t i = seat.member; i < job.length; i += teams.size) entries[i] = row.entry(i);
  const auto* sorted =
      rank_sort(entries, entries + job.length, job.length, seat.member, teams.size);
  write_sorted(row, sorted, job.k, seat.member, teams.size);
}

template <class Bits>
__global__ void __launch_bounds__(kMaxThreads)
    sort_by_merging(const Job<Bits> job, const Teams teams) {
  if (job.is_inner) take_turn();
  const Seat seat(teams, job.rows);
  Entry<Bits>* const sorted = shared_array<Entry<Bits>>() + seat.team * teams.entries;
  const Row<Bits> row = job.row(seat.row);
  Entry<Bits> held[kMergeItems];
  if (seat.works) {
    load_entries(row, job.length, held, [&](int i) { return i * teams.size + seat.member; });
  }
  merge_sort(held, seat.member, teams.size, job.k, sorted);
  if (2 * teams.size > kSectorItems || job.k < kSectorItems) {
    return write_sorted(row, sorted, job.k, seat.member, teams.size);
  }
  // So small a team would write scraps of sectors. Larger ones take the rows by turns.
  const uint32_t first_row = blockIdx.x * teams.per_block;
  const uint32_t rows = min(teams.per_block, job.rows - first_row);
  for (uint32_t i = threadIdx.x / kSectorItems; i < rows; i += blockDim.x / kSectorItems) {
    write_sorted(job.row(first_row + i), shared_array<Entry<Bits>>() + i * teams.entries, job.k,
                 threadIdx.x % kSectorItems, kSectorItems);
  }
}

// Each block reads the whole row, and finds the places of 32 entries: each of its warps counts the
// lesser ones in a share of the row.
template <class Bits>
__global__ void __launch_bounds__(kMaxThreads)
    sort_by_counting(const Job<Bits> job, const uint32_t blocks_per_row) {
  __shared__ uint32_t places[kWarpSize];
  if (job.is_inner) take_turn();
  const Row<Bits> row = job.row(blockIdx.x / blocks_per_row);
  Entry<Bits>* const entries = shared_array<Entry<Bits>>();
  for (uint32_t first = threadIdx.x; first < job.length; first += kSpreadLoads * kMaxThreads) {
    const auto index_of = [&](int load) { return first + load * kMaxThreads; };
    Entry<Bits> held[kSpreadLoads];
    load_entries(row, job.length, held, index_of);
#pragma unroll
    for (int i = 0; i < kSpreadLoads; ++i) {
      if (index_of(i) < job.length) entries[index_of(i)] = held[i];
    }
  }
  if (threadIdx.x < kWarpSize) places[threadIdx.x] = 0;
  __syncthreads();

  const uint32_t index = blockIdx.x % blocks_per_row * kWarpSize + lane_id();
  const Entry<Bits> own = index < job.length ? entries[index] : kPadding<Entry<Bits>>;
  uint32_t lesser = 0;
#pragma unroll 8
  for (uint32_t i = threadIdx.x / kWarpSize; i < job.length; i += kMaxThreads / kWarpSize)
    lesser += entries[i] < own;
  atomicAdd(&places[lane_id()], lesser);
  __syncthreads();
  if (threadIdx.x < kWarpSize && places[threadIdx.x] < job.k) row.write(places[threadIdx.x], own);
}

template <class Bits>
void launch_teams(void (*kernel)(Job<Bits>, Teams), const Job<Bits>& job, uint32_t size,
                  uint32_t entries, const Stream& stream) {
  // Few rows finish sooner on a multiprocessor each.
  const uint32_t share = job.rows / stream.device().info().multiprocessors;
  const uint32_t per_block = std::max(1U, std::min(share, kThreadsToFill / size));
  const Grid grid{divide_up(job.rows, per_block), round_up(per_block * size, kWarpSize),
                  per_block * entries * sizeof(Entry<Bits>), job.is_inner};
  launch(kernel, grid, stream, job, Teams{size, entries, per_block});
}

}  // namespace

template <class Bits>
void BlockSort<Bits>::rank(const Job<Bits>& job, const Stream& stream) {
  launch_teams(sort_by_rank<Bits>, job, std::min(job.length, kMaxThreads), 2 * job.length, stream);
}

template <class Bits>
void BlockSort<Bits>::spread(const Job<Bits>& job, const Stream& stream) {
  const uint32_t blocks_per_row = divide_up(job.length, kWarpSize);
  const Grid grid{job.rows * blocks_per_row, kMaxThreads, job.length * sizeof(Entry<Bits>),
                  job.is_inner};
  launch(sort_by_counting<Bits>, grid, stream, job, blocks_per_row);
}

template <class Bits>
void BlockSort<Bits>::merge(const Job<Bits>& job, const Stream& stream) {
  const uint32_t size = divide_up(job.length, kMergeItems);
  launch_teams(sort_by_merging<Bits>, job, size, size * kMergeItems, stream);
}

CUDATENSOR_INSTANTIATE_FOR_EACH_WIDTH(BlockSort);

}  // namespace cudatensor::sorting
