// Which CUDA algorithm takes which rows. Rows have one length, so the host can choose.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "kernels/sort/plan.hpp"
#include "kernels/warp_size.hpp"

namespace cudatensor::sorting {

enum class Algorithm {
  rank,        ///< In shared memory, a thread for each item: the shortest wait.
  spread,      ///< Many blocks compare every pair of a row: the shortest wait for very few.
  merge,       ///< In shared memory, a thread for each run of items: the least work.
  pieces,      ///< A few blocks each rank a piece of the row, and the pieces are merged.
  radix,       ///< Many blocks sort the row, a byte at a time.
  tournament,  ///< A warp takes out the least entry, k times.
  select,      ///< A block finds the least k entries by their digits, and sorts them.
  narrow,      ///< Many blocks find the k groups of items that hold the least k; then `select`.
  leaders,     ///< Many blocks find each group's least entry, and a block selects among those.
};

inline constexpr uint32_t kMaxThreads = 1024;
/// What a kernel may declare beside its dynamic shared memory.
inline constexpr size_t kStaticSharedBytes = 8192;
/// For a thread of a merge sort. Odd, so that neighbours' runs start in different banks.
inline constexpr uint32_t kMergeItems = 11;
/// The blocks that share a row, in `pieces` and at the end of a wide `narrow`.
inline constexpr uint32_t kRuns = 4;
/// The items in a group of `narrow`: from one load of a warp, to all that it has under way.
inline constexpr uint32_t kMinGroupSize = kWarpSize;
inline constexpr uint32_t kMaxGroupSize = 16 * kWarpSize;

/// The items in a group of `leaders`, and the most entries that it sorts.
inline constexpr uint32_t kLedGroupSize = 8 * kWarpSize;
inline constexpr uint32_t kLedRoom = 2048;

/// Where one algorithm overtakes another, as measured on Hopper.
struct Thresholds {
  uint32_t rank_length = 8;
  uint32_t rank_length_if_few = 2048;
  uint64_t few_items = 262'144;  ///< In all rows together.

  uint32_t spread_min_length = 256;
  uint64_t spread_items = 8192;

  uint32_t shared_rows = 32;  ///< So few that each can have kRuns multiprocessors.
  uint32_t shared_min_selected_among = 16'384;

  struct Tournament {
    uint32_t max_k;
    uint32_t max_length;
  };
  Tournament tournament_if_few{16, 2048};
  Tournament tournament_if_many{32, 8192};
  uint32_t tournament_many_rows = 512;
  uint32_t tournament_min_length = 64;
  uint32_t tournament_min_length_per_k = 16;
  uint64_t tournament_max_length_times_k = 49'152;

  uint32_t leaders_min_groups = 1024;
  uint32_t leaders_max_groups = 8192;
  uint32_t leaders_max_k = 512;

  uint32_t select_min_length = 512;
  uint32_t select_min_length_per_k = 4;
  uint32_t narrow_min_length = 16'385;
  uint64_t narrow_max_items_in_large_groups = 8192;  ///< What a block reads at once.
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

/// For `narrow`: so that there are about as many groups as items in k of them.
inline uint32_t group_size(const Layout& layout) {
  uint64_t size = kMaxGroupSize;
  while (size > kMinGroupSize && (layout.k * size * size > layout.length ||
                                  layout.k * size > kThresholds.narrow_max_items_in_large_groups)) {
    size /= 2;
  }
  return size;
}

inline bool suits_tournament(const Layout& layout) {
  const Thresholds& limit = kThresholds;
  const auto [max_k, max_length] = layout.rows >= limit.tournament_many_rows
                                       ? limit.tournament_if_many
                                       : limit.tournament_if_few;
  const uint64_t k = layout.k;
  return k <= max_k && layout.length <= max_length &&
         layout.length >= limit.tournament_min_length &&
         layout.length >= k * limit.tournament_min_length_per_k &&
         layout.length * k <= limit.tournament_max_length_times_k;
}

inline bool suits_leaders(const Layout& layout, uint32_t capacity) {
  const Thresholds& limit = kThresholds;
  const uint32_t groups = divide_up(layout.length, kLedGroupSize);
  return groups >= limit.leaders_min_groups && groups <= limit.leaders_max_groups &&
         layout.k <= limit.leaders_max_k && 4 * layout.k <= groups && 2 * kLedRoom <= capacity &&
         layout.rows <= UINT16_MAX;
}

inline Algorithm choose_algorithm(const Layout& layout, uint32_t capacity) {
  const Thresholds& limit = kThresholds;
  const uint64_t length = layout.length;
  const uint64_t k = layout.k;
  const uint64_t items = layout.rows * length;

  if (length <= limit.rank_length && 2 * k > length) return Algorithm::rank;
  if (suits_tournament(layout)) return Algorithm::tournament;
  if (suits_leaders(layout, capacity)) return Algorithm::leaders;
  if (length >= limit.select_min_length && length >= k * limit.select_min_length_per_k &&
      2 * k <= capacity) {
    const bool narrows = length >= limit.narrow_min_length && length >= 2 * k * kMinGroupSize;
    const uint64_t selected_among = narrows ? k * group_size(layout) : length;
    if (selected_among <= limit.select_items + items / limit.radix_items_per_select) {
      return narrows ? Algorithm::narrow : Algorithm::select;
    }
  }
  if (length >= limit.spread_min_length && items <= limit.spread_items && length <= capacity) {
    return Algorithm::spread;
  }
  if (length <= limit.rank_length_if_few && items <= limit.few_items && 2 * length <= capacity) {
    return Algorithm::rank;
  }
  if (length > capacity) return Algorithm::radix;
  return layout.rows <= limit.shared_rows ? Algorithm::pieces : Algorithm::merge;
}

}  // namespace cudatensor::sorting
