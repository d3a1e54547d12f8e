// Least-significant-digit radix sort of all rows at once. Each pass counts the digits of every
// tile, sums the counts along each row, and moves the entries. The first pass reads the input and
// the last writes the outputs.
#include <cub/block/block_radix_rank.cuh>
#include <cub/block/block_scan.cuh>

#include "kernels/sort/block.cuh"
#include "kernels/sort/launch.cuh"
#include "tensor/allocation.hpp"

namespace cudatensor::sorting {
namespace {

constexpr int kDigitBits = 8;
constexpr uint32_t kDigits = 1 << kDigitBits;
constexpr uint32_t kThreads = kDigits;  // Each also looks after one digit.
constexpr int kItems = 8;
constexpr uint32_t kTileSize = kThreads * kItems;
constexpr uint32_t kFewTiles = 8;
template <class Bits>
constexpr int kBlocksPerMultiprocessor = sizeof(Bits) <= 4 ? 4 : 2;

struct Counts {
  uint32_t tiles;     // In a row.
  uint32_t* by_tile;  // [rows, tiles, kDigits]: in the tile; once summed, in the tiles before it.
  uint32_t* by_row;   // [rows, kDigits]

  // Each block then sums its row's counts for itself, which is quicker than a launch.
  __host__ __device__ bool are_few() const { return tiles <= kFewTiles; }
};

template <class Bits>
struct Pass {
  const Entry<Bits>* from;  // Null for the job's input.
  Entry<Bits>* to;          // Null for the job's outputs.
  int shift;

  // CUB calls it by this name.
  __device__ uint32_t Digit(Entry<Bits> entry) const {
    using Key = std::common_type_t<Bits, uint32_t>;
    return (static_cast<Key>(entry >> kIndexBits) >> shift) % kDigits;
  }
};

template <class Bits>
struct Tile {
  __device__ Tile(const Job<Bits>& job, const Counts& counts)
      : row(blockIdx.x / counts.tiles),
        first(blockIdx.x % counts.tiles * kTileSize),
        size(min(job.length - first, kTileSize)),
        counts(counts.by_tile + size_t{blockIdx.x} * kDigits) {}

  // Each warp takes a stretch of the tile, and its lanes take turns: the order that CUB ranks in.
  __device__ void load(const Job<Bits>& job, const Pass<Bits>& pass,
                       Entry<Bits> (&held)[kItems]) const {
    const uint32_t lane = threadIdx.x % kWarpSize;
    const uint32_t start = first + (threadIdx.x - lane) * kItems + lane;
    if (pass.from == nullptr) {
      load_entries(job.row(row), job.length, held, [&](int i) { return start + i * kWarpSize; });
      return;
    }
    const Entry<Bits>* const from = pass.from + size_t{row} * job.length + start;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      held[i] = start + i * kWarpSize < job.length ? from[i * kWarpSize] : kPadding<Entry<Bits>>;
    }
  }

  struct Totals {
    uint32_t in_earlier_tiles;
    uint32_t in_row;
  };

  __device__ Totals totals_of(uint32_t digit, const Counts& all) const {
    if (!all.are_few()) return {counts[digit], all.by_row[size_t{row} * kDigits + digit]};
    const uint32_t* const column = all.by_tile + size_t{row} * all.tiles * kDigits + digit;
    Totals totals{};
#pragma unroll
    for (uint32_t tile = 0; tile < kFewTiles; ++tile) {
      const uint32_t count = tile < all.tiles ? column[tile * kDigits] : 0;
      totals.in_earlier_tiles += tile * kTileSize < first ? count : 0;
      totals.in_row += count;
    }
    return totals;
  }

  uint32_t row;
  uint32_t first;
  uint32_t size;
  uint32_t* counts;
};

// Padding counts as the last digit, at the end of the last tile, where it displaces nothing.
template <class Bits>
__global__ void __launch_bounds__(kThreads)
    count_digits(const Job<Bits> job, const Pass<Bits> pass, const Counts counts) {
  __shared__ uint32_t histogram[kDigits];
  take_turn();
  const Tile<Bits> tile(job, counts);
  Entry<Bits> held[kItems];
  tile.load(job, pass, held);
  histogram[threadIdx.x] = 0;
  __syncthreads();
#pragma unroll
  for (const Entry<Bits> entry : held) atomicAdd(&histogram[pass.Digit(entry)], 1);
  __syncthreads();
  tile.counts[threadIdx.x] = histogram[threadIdx.x];
}

// A block takes 32 digits of a row, and each of its warps a share of the tiles.
__global__ void __launch_bounds__(kMaxThreads) sum_counts(const Counts counts) {
  __shared__ uint32_t shares[kMaxThreads / kWarpSize][kWarpSize];
  take_turn();
  const size_t row = blockIdx.x / (kDigits / kWarpSize);
  const uint32_t digit = blockIdx.x % (kDigits / kWarpSize) * kWarpSize + threadIdx.x;
  uint32_t* const column = counts.by_tile + row * counts.tiles * kDigits + digit;
  const uint32_t share = divide_up(counts.tiles, blockDim.y);
  const uint32_t begin = threadIdx.y * share;
  const uint32_t end = min(begin + share, counts.tiles);

  uint32_t sum = 0;
#pragma unroll 16
  for (uint32_t tile = begin; tile < end; ++tile) sum += column[tile * kDigits];
  shares[threadIdx.y][threadIdx.x] = sum;
  __syncthreads();

  sum = 0;
  for (uint32_t warp = 0; warp < threadIdx.y; ++warp) sum += shares[warp][threadIdx.x];
  for (uint32_t tile = begin; tile < end; ++tile) {
    const uint32_t count = column[tile * kDigits];
    column[tile * kDigits] = sum;
    sum += count;
  }
  if (threadIdx.y + 1 == blockDim.y) counts.by_row[row * kDigits + digit] = sum;
}

template <class Bits>
__global__ void __launch_bounds__(kThreads, kBlocksPerMultiprocessor<Bits>)
    move_entries(const Job<Bits> job, const Pass<Bits> pass, const Counts counts) {
  using Rank = cub::BlockRadixRankMatch<kThreads, kDigitBits, /*IS_DESCENDING=*/false>;
  using Scan = cub::BlockScan<uint32_t, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ union {
    typename Rank::TempStorage rank;
    Entry<Bits> ranked[kTileSize];
  } shared;
  __shared__ typename Scan::TempStorage scan;
  __shared__ uint32_t offsets[kDigits];  // From a rank in the tile to a place in the row.

  take_turn();
  const Tile<Bits> tile(job, counts);
  Entry<Bits> held[kItems];
  tile.load(job, pass, held);

  const uint32_t digit = threadIdx.x;
  const auto totals = tile.totals_of(digit, counts);
  uint32_t lesser_in_row;
  Scan(scan).ExclusiveSum(totals.in_row, lesser_in_row);

  int ranks[kItems];
  int lesser_in_tile[1];
  Rank(shared.rank).RankKeys(held, ranks, pass, lesser_in_tile);
  offsets[digit] = lesser_in_row + totals.in_earlier_tiles - lesser_in_tile[0];
  __syncthreads();

  // Through shared memory, so that neighbouring threads write to neighbouring places.
#pragma unroll
  for (int i = 0; i < kItems; ++i) shared.ranked[ranks[i]] = held[i];
  __syncthreads();

  const auto for_each_place = [&](auto write) {
#pragma unroll 4
    for (uint32_t rank = threadIdx.x; rank < tile.size; rank += kThreads) {
      const Entry<Bits> entry = shared.ranked[rank];
      write(offsets[pass.Digit(entry)] + rank, entry);
    }
  };
  if (pass.to != nullptr) {
    Entry<Bits>* const to = pass.to + size_t{tile.row} * job.length;
    for_each_place([&](uint32_t place, Entry<Bits> entry) { to[place] = entry; });
  } else {
    const Row<Bits> row = job.row(tile.row);
    for_each_place([&](uint32_t place, Entry<Bits> entry) {
      if (place < job.k) row.write(place, entry);
    });
  }
}

}  // namespace

template <class Bits>
void RadixSort<Bits>::radix(const Job<Bits>& job, const Stream& stream) {
  constexpr int kPasses = sizeof(Bits);
  const size_t rows = job.rows;
  const size_t items = rows * job.length;
  const uint32_t tiles = divide_up(job.length, kTileSize);

  const size_t buffered = std::min(kPasses - 1, 2) * items;
  const Allocation scratch = stream.scratch(buffered * sizeof(Entry<Bits>) +
                                            rows * (tiles + 1) * kDigits * sizeof(uint32_t));
  auto* const buffers = static_cast<Entry<Bits>*>(scratch.data());
  auto* const by_tile = reinterpret_cast<uint32_t*>(buffers + buffered);
  const Counts counts{tiles, by_tile, by_tile + rows * tiles * kDigits};

  const Grid each_tile{rows * tiles, kThreads, 0, true};
  const Grid each_digit{rows * kDigits / kWarpSize,
                        dim3(kWarpSize, std::min(divide_up(tiles, 4U), kMaxThreads / kWarpSize)), 0,
                        true};
  Pass<Bits> pass{};
  for (int i = 0; i < kPasses; ++i) {
    pass = {pass.to, i + 1 < kPasses ? buffers + i % 2 * items : nullptr, i * kDigitBits};
    launch(count_digits<Bits>, each_tile, stream, job, pass, counts);
    if (!counts.are_few()) launch(sum_counts, each_digit, stream, counts);
    launch(move_entries<Bits>, each_tile, stream, job, pass, counts);
  }
}

CUDATENSOR_INSTANTIATE_FOR_EACH_WIDTH(RadixSort);

}  // namespace cudatensor::sorting
