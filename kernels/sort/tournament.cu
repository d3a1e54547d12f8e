// The least few entries of each row, in order: a warp takes out the least one, k times.
#include "kernels/sort/block.cuh"
#include "kernels/sort/launch.cuh"
#include "kernels/sort/sieve.cuh"
#include "kernels/warp.cuh"

namespace cudatensor::sorting {
namespace {

constexpr uint32_t kTournamentWarps = 4;
constexpr uint32_t kTournamentThreads = kTournamentWarps * kWarpSize;
// On a multiprocessor. Unless told, nvcc saves registers for more, and waits for each few loads.
constexpr int kTournamentBlocks = 8;

// The least of the entries whose index is this lane's number, modulo 32.
template <int Loads, class Bits>
__device__ Entry<Bits> least_in_column(const Row<Bits>& row, uint32_t length) {
  // Reading the column's last item again changes nothing, and is cheaper than a test.
  const uint32_t last = length - 1 - (length - 1 - lane_id()) % kWarpSize;
  Bits least = KeyCodec<Bits>::kOnes;
  uint32_t index = lane_id();
#pragma unroll 1
  for (uint32_t first = lane_id(); first < length; first += Loads * kWarpSize) {
    Bits items[Loads];
#pragma unroll
    for (int i = 0; i < Loads; ++i) items[i] = row.item(min(first + i * kWarpSize, last));
#pragma unroll
    for (int i = 0; i < Loads; ++i) {
      const Bits key = row.codec.encode(items[i]);
      if (key < least) index = first + i * kWarpSize;
      least = std::min(least, key);
    }
  }
  return make_entry(least, index);
}

// Each lane holds the least entry of its column of the row. The least of these is the next result,
// and the whole warp then searches that one column for its successor. No column may be empty.
template <class Bits, int Loads, bool Sifts = false>
__global__ void __launch_bounds__(kTournamentThreads, kTournamentBlocks)
    tournament(const Job<Bits> job) {
  using T = Entry<Bits>;
  if (job.is_inner) take_turn();
  if (warp_id() >= job.rows) return;
  const Row<Bits> row = job.row(warp_id());
  const uint32_t lane = lane_id();
  if constexpr (Sifts) {
    if (Sieve::select<kTournamentWarps>(row, job.length, job.k)) return;
  }

  T least = least_in_column<Loads>(row, job.length);
  T result = 0;
#pragma unroll 1
  for (uint32_t place = 0;; ++place) {
    const T winner = warp_min(least);
    if (lane == place) result = winner;
    if (place + 1 == job.k) break;

    const uint32_t column = static_cast<uint32_t>(winner) % kWarpSize;
    T successor = kPadding<T>;
#pragma unroll 1
    for (uint32_t i = lane * kWarpSize + column; i < job.length; i += kWarpSize * kWarpSize) {
      const T entry = row.entry(i);
      if (entry > winner) successor = std::min(successor, entry);
    }
    successor = warp_min(successor);
    if (lane == column) least = successor;
  }
  if (lane < job.k) row.write(lane, result);
}

}  // namespace

template <class Bits>
void WarpTopK<Bits>::tournament(const Job<Bits>& job, const Stream& stream) {
  static_assert(kThresholds.tournament_if_many.max_k <= kWarpSize, "each lane keeps one result");
  static_assert(kThresholds.tournament_min_length >= kWarpSize, "each lane needs a column");
  constexpr int kFewLoads = 4;
  constexpr int kManyLoads = sizeof(Bits) <= 4 ? 32 : 16;
  // Loads past the row's end are wasted work, but each further round of them is a wait.
  const int most_in_few =
      job.rows < kThresholds.tournament_many_rows ? 2 * kFewLoads : kManyLoads / 2;
  auto kernel = job.length <= most_in_few * kWarpSize ? sorting::tournament<Bits, kFewLoads>
                                                      : sorting::tournament<Bits, kManyLoads>;
  if constexpr (sizeof(Bits) == sizeof(float)) {
    if (Sieve::suits(job)) kernel = sorting::tournament<Bits, 2 * kFewLoads, true>;
  }
  launch(kernel, {divide_up(job.rows, kTournamentWarps), kTournamentThreads, 0, job.is_inner},
         stream, job);
}

CUDATENSOR_INSTANTIATE_FOR_EACH_WIDTH(WarpTopK);

}  // namespace cudatensor::sorting
