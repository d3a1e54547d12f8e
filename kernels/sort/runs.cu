// For rows too few to fill the card: several blocks each sort a piece of a row into a run, and a
// second kernel merges the runs.
#include "kernels/sort/block.cuh"
#include "kernels/sort/launch.cuh"

namespace cudatensor::sorting {
namespace {

constexpr uint32_t kPlacingThreads = 256;

template <class Bits>
__global__ void __launch_bounds__(kMaxThreads)
    sort_piece(const Job<Bits> job, const uint32_t piece, const Runs<Bits> runs) {
  take_turn();
  const Row<Bits> row = job.row(blockIdx.x);
  const uint32_t first = blockIdx.y * piece;
  const uint32_t count = min(piece, job.length - first);
  Entry<Bits>* const entries = shared_array<Entry<Bits>>();
  for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) entries[i] = row.entry(first + i);
  runs.write(rank_sort(entries, entries + count, count, threadIdx.x, blockDim.x), count);
}

// An entry's place is its position in its own run, plus the number of lesser ones in the others.
template <class Bits>
__global__ void __launch_bounds__(kPlacingThreads)
    place_entries(const Job<Bits> job, const Runs<Bits> runs) {
  using T = Entry<Bits>;
  const uint32_t run = blockIdx.y % kRuns;
  uint32_t place = blockIdx.y / kRuns * kPlacingThreads + threadIdx.x;
  take_turn();
  const T own = place < runs.length ? runs.at(run)[place] : kPadding<T>;
  if (own == kPadding<T>) return;

  uint32_t lesser[kRuns - 1] = {};
#pragma unroll 1
  for (uint32_t step = 1U << (31 - __clz(runs.length)); step > 0; step /= 2) {
#pragma unroll
    for (uint32_t i = 0; i < kRuns - 1; ++i) {
      const uint32_t probe = min(lesser[i] + step, runs.length);
      if (runs.at((run + 1 + i) % kRuns)[probe - 1] < own) lesser[i] = probe;
    }
  }
  for (const uint32_t count : lesser) place += count;
  if (place < job.k) job.row(blockIdx.x).write(place, own);
}

}  // namespace

template <class Bits>
void RunSort<Bits>::merge_runs(const Job<Bits>& job, const Runs<Bits>& runs, const Stream& stream) {
  const uint32_t blocks_per_row = kRuns * divide_up(runs.length, kPlacingThreads);
  launch(place_entries<Bits>, {job.rows, kPlacingThreads, 0, true, blocks_per_row}, stream, job,
         runs);
}

template <class Bits>
void RunSort<Bits>::pieces(const Job<Bits>& job, const Stream& stream) {
  const uint32_t piece = divide_up(job.length, kRuns);
  Allocation memory;
  const auto runs = Runs<Bits>::make(job.rows, std::min(piece, job.k), memory, stream);
  const Grid grid{job.rows, std::min(round_up(piece, kWarpSize), kMaxThreads),
                  2 * piece * sizeof(Entry<Bits>), job.is_inner, kRuns};
  launch(sort_piece<Bits>, grid, stream, job, piece, runs);
  merge_runs(job, runs, stream);
}

CUDATENSOR_INSTANTIATE_FOR_EACH_WIDTH(RunSort);

}  // namespace cudatensor::sorting
