// An expression as one OpenMP loop.
#pragma once

#include <algorithm>
#include <numeric>

#include "tensor/lazy/tiles.hpp"

namespace cudatensor::lazy {

inline constexpr int64_t kCpuTileColumns = 4096;
/// With fewer items, waking the threads takes longer than the work.
inline constexpr int64_t kMinParallelItems = 32'768;

// The source is a copy, so that the compiler knows that no write changes it.
template <int N, class Source, class Target>
void run_tile(const Tiles<N>& tiles, int64_t tile, const Source source, Target& target) {
  Index<N> index = tiles.start_of(tile);
  const int64_t first = index[N - 1];
  const int64_t end = std::min(first + kCpuTileColumns, tiles.columns());
  for (int64_t column = first; column < end; ++column) {
    index[N - 1] = column;
    target.write(index, read(source, index));
  }
}

template <int N, class Source, class Target>
void run_on_cpu(const Extents<N>& sizes, const Source& source, const Target& target) {
  const Tiles<N> tiles(sizes, kCpuTileColumns);
#pragma omp parallel for if (tiles.rows * tiles.columns() >= kMinParallelItems)
  for (int64_t tile = 0; tile < tiles.count; ++tile) {
    const Target own = target;
    run_tile(tiles, tile, source, own);
  }
}

template <class Source, class T, class Combine>
T fold_on_cpu(const Source& source, const Fold<T, Combine>& empty) {
  // A fixed number of parts gives the same bits with any number of threads.
  constexpr int64_t kParts = 256;
  const Tiles<Source::kRank> tiles(source.sizes, kCpuTileColumns);
  const int64_t per_part = divide_up(tiles.count, kParts);
  T totals[kParts];
#pragma omp parallel for schedule(static, 1) if (tiles.rows * tiles.columns() >= kMinParallelItems)
  for (int64_t part = 0; part < kParts; ++part) {
    Fold<T, Combine> fold = empty;
    const int64_t end = std::min((part + 1) * per_part, tiles.count);
    for (int64_t tile = part * per_part; tile < end; ++tile) run_tile(tiles, tile, source, fold);
    totals[part] = fold.total;
  }
  return std::accumulate(totals, totals + kParts, empty.total, empty.combine);
}

}  // namespace cudatensor::lazy
