// Which CUDA algorithm takes which rows. Rows have one length, so the host can choose.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "kernels/sort/plan.hpp"

namespace cudatensor::sorting {

enum class Algorithm {
  rank,        ///< In shared memory, a thread for each item: the shortest wait.
  merge,       ///< In shared memory, a thread for each run of items: the least work.
  radix,       ///< Many blocks sort the row, a byte at a time.
  tournament,  ///< A warp takes out the least entry, k times.
  select,      ///< A block finds the least k entries by their digits, and sorts them.
  narrow,      ///< Many blocks find the k groups of items that hold the least k; then `select`.
};

inline constexpr uint32_t kWarpSize = 32;
inline constexpr uint32_t kMaxThreads = 1024;
/// What a kernel may declare beside its dynamic shared memory.
inline constexpr size_t kStaticSharedBytes = 8192;
/// For a thread of a merge sort. Odd, so that neighbours' runs start in different banks.
inline constexpr uint32_t kMergeItems = 11;
/// The items in a group of `narrow`: one load of a warp.
inline constexpr uint32_t kGroupSize = kWarpSize;

/// Where one algorithm overtakes another, as measured on Hopper.
struct Thresholds {
  uint32_t rank_length = 32;
  uint32_t rank_length_if_few = 2048;
  uint64_t few_items = 262'144;  ///< In all rows together.

  uint32_t tournament_max_k = 16;
  uint32_t tournament_max_length = 2048;
  uint32_t tournament_min_length_per_k = 16;

  uint32_t select_min_length = 512;
  uint32_t select_min_length_per_k = 4;
  uint32_t narrow_min_length = 32'768;
  /// One block selects among this many items in the time of a radix sort's launches, and among one
  /// more for each `radix_items_per_select` items that the sort has to move.
  uint64_t select_items = 131'072;
  uint64_t radix_items_per_select = 16;
};
inline constexpr Thresholds kThresholds{};

/// The most entries that a block holds. `rank` and `select` need two places for each.
inline uint32_t block_capacity(size_t entry_bytes, const DeviceInfo& device) {
  const size_t threads =
      (device.max_shared_memory - kStaticSharedBytes) / (entry_bytes * kMergeItems);
  return std::min<size_t>(threads, kMaxThreads) * kMergeItems;
}

inline Algorithm choose_algorithm(const Layout& layout, uint32_t capacity) {
  const Thresholds& limit = kThresholds;
  const uint64_t length = layout.length;
  const uint64_t k = layout.k;
  const uint64_t items = layout.rows * length;

  if (length <= limit.rank_length) return Algorithm::rank;
  if (k <= limit.tournament_max_k && length <= limit.tournament_max_length &&
      length >= k * limit.tournament_min_length_per_k) {
    return Algorithm::tournament;
  }
  if (length >= limit.select_min_length && length >= k * limit.select_min_length_per_k &&
      2 * k <= capacity) {
    const bool narrows = length >= limit.narrow_min_length && length >= 2 * k * kGroupSize;
    const uint64_t selected_among = narrows ? k * kGroupSize : length;
    if (selected_among <= limit.select_items + items / limit.radix_items_per_select) {
      return narrows ? Algorithm::narrow : Algorithm::select;
    }
  }
  if (length <= limit.rank_length_if_few && items <= limit.few_items && 2 * length <= capacity) {
    return Algorithm::rank;
  }
  return length <= capacity ? Algorithm::merge : Algorithm::radix;
}

}  // namespace cudatensor::sorting
