// Sorts of rows that fit in shared memory. A team of threads takes each row, and a block holds as
// many teams as fit.
#include "kernels/sort/block.cuh"
#include "kernels/sort/launch.cuh"

namespace cudatensor::sorting {
namespace {

constexpr uint32_t kThreadsToFill = 128;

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
  const Seat seat(teams, job.rows);
  Entry<Bits>* const sorted = shared_array<Entry<Bits>>() + seat.team * teams.entries;
  const Row<Bits> row = job.row(seat.row);
  Entry<Bits> held[kMergeItems];
  if (seat.works) {
    load_entries(row, job.length, held, [&](int i) { return i * teams.size + seat.member; });
  }
  merge_sort(held, seat.member, teams.size, sorted);
  write_sorted(row, sorted, job.k, seat.member, teams.size);
}

template <class Bits>
void launch_teams(void (*kernel)(Job<Bits>, Teams), const Job<Bits>& job, uint32_t size,
                  uint32_t entries, const Stream& stream) {
  // Few rows finish sooner on a multiprocessor each.
  const uint32_t spread = job.rows / stream.device().info().multiprocessors;
  const uint32_t per_block = std::max(1U, std::min(spread, kThreadsToFill / size));
  const Grid grid{divide_up(job.rows, per_block), round_up(per_block * size, kWarpSize),
                  per_block * entries * sizeof(Entry<Bits>)};
  launch(kernel, grid, stream, job, Teams{size, entries, per_block});
}

}  // namespace

template <class Bits>
void BlockSort<Bits>::rank(const Job<Bits>& job, const Stream& stream) {
  launch_teams(sort_by_rank<Bits>, job, std::min(job.length, kMaxThreads), 2 * job.length, stream);
}

template <class Bits>
void BlockSort<Bits>::merge(const Job<Bits>& job, const Stream& stream) {
  const uint32_t size = divide_up(job.length, kMergeItems);
  launch_teams(sort_by_merging<Bits>, job, size, size * kMergeItems, stream);
}

CUDATENSOR_INSTANTIATE_FOR_EACH_WIDTH(BlockSort);

}  // namespace cudatensor::sorting
