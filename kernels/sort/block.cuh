// Loading and writing entries, and two ways for a team of threads to sort them in shared memory.
// The whole block must call a sort, with one size of team; a thread with no work gives kIdle as its
// `member`.
#pragma once

#include "kernels/sort/choice.hpp"

namespace cudatensor::sorting {

inline constexpr int kIdle = INT32_MAX;

/// The block's dynamic shared memory.
template <class T>
__device__ T* shared_array() {
  extern __shared__ uint4 memory[];
  return reinterpret_cast<T*>(memory);
}

/// Reads the entries at `index_of(0)` to `index_of(N - 1)`, with all the loads in flight at once.
/// An index past the row's `length` gives padding.
template <class Bits, int N, class IndexOf>
__device__ void load_entries(const Row<Bits>& row, uint32_t length, Entry<Bits> (&entries)[N],
                             IndexOf index_of) {
  uint32_t indices[N];
  Bits items[N];
#pragma unroll
  for (int i = 0; i < N; ++i) indices[i] = index_of(i);
#pragma unroll
  for (int i = 0; i < N; ++i) items[i] = row.item(min(indices[i], length - 1));
#pragma unroll
  for (int i = 0; i < N; ++i) {
    const Entry<Bits> entry = make_entry(row.codec.encode(items[i]), indices[i]);
    entries[i] = indices[i] < length ? entry : kPadding<Entry<Bits>>;
  }
}

template <class Bits>
__device__ void write_sorted(const Row<Bits>& row, const Entry<Bits>* sorted, int k, int member,
                             int team_size) {
#pragma unroll 1
  for (int place = member; place < k; place += team_size) row.write(place, sorted[place]);
}

/// Sorts `count` distinct entries, moving them between `entries` and `spare`, and returns where
/// they end. Each finds its own place by counting the lesser ones: first in its run of 32, and
/// then, as runs are merged in pairs, in the other run of its pair.
template <class T>
__device__ const T* rank_sort(T* entries, T* spare, int count, int member, int team_size) {
  constexpr int kFirstWidth = 32;
  const auto move_each = [&](auto place_of) {
    __syncthreads();
#pragma unroll 1
    for (int i = member; i < count; i += team_size) spare[place_of(i, entries[i])] = entries[i];
    T* const moved = spare;
    spare = entries;
    entries = moved;
  };

  move_each([&](int i, T own) {
    const int run = i & -kFirstWidth;
    const int end = min(run + kFirstWidth, count);
    int place = run;
#pragma unroll 4
    for (int other = run; other < end; ++other) place += entries[other] < own;
    return place;
  });
  for (int width = kFirstWidth; width < count; width *= 2) {
    move_each([&](int i, T own) {
      const int other_run = (i & -width) ^ width;
      const int end = min(other_run + width, count);
      int last_lesser = other_run - 1;
      for (int step = width; step > 0; step /= 2) {
        const int probe = last_lesser + step;
        if (probe < end && entries[probe] < own) last_lesser = probe;
      }
      return (i & ~width) + (last_lesser + 1 - other_run);
    });
  }
  __syncthreads();
  return entries;
}

/// Batcher's merge exchange (Knuth's algorithm 5.2.2M), as a list of pairs to put in order.
template <int N>
struct SortingNetwork {
  int low[N * N] = {};
  int high[N * N] = {};
  int size = 0;

  constexpr SortingNetwork() {
    int top = 1;
    while (2 * top < N) top *= 2;
    for (int bit = top; bit > 0; bit /= 2) {
      add_pairs(bit, bit, 0);
      for (int reach = top; reach > bit; reach /= 2) add_pairs(reach - bit, bit, bit);
    }
  }

  constexpr void add_pairs(int distance, int mask, int masked) {
    for (int i = 0; i + distance < N; ++i) {
      if ((i & mask) != masked) continue;
      low[size] = i;
      high[size++] = i + distance;
    }
  }
};

template <int Step = 0, class T, int N>
__device__ __forceinline__ void sort_in_registers(T (&items)[N]) {
  constexpr SortingNetwork<N> kNetwork;
  if constexpr (Step < kNetwork.size) {
    constexpr int kLow = kNetwork.low[Step];
    constexpr int kHigh = kNetwork.high[Step];
    const T a = items[kLow];
    const T b = items[kHigh];
    items[kLow] = b < a ? b : a;
    items[kHigh] = b < a ? a : b;
    sort_in_registers<Step + 1>(items);
  }
}

/// Two sorted runs lie from `begin` to `middle` and on to `end`. Gives what their merge would put
/// at `place` and after.
template <class T>
__device__ void merge_part(const T* runs, int begin, int middle, int end, int place,
                           T (&merged)[kMergeItems]) {
  // When the merge reaches `place`, its positions in the two runs add up to this.
  const int sum = place + middle;
  int left = max(begin, sum - end);
  for (int last = min(place, middle); left < last;) {
    const int probe = (left + last) / 2;
    if (runs[sum - 1 - probe] < runs[probe]) {
      last = probe;
    } else {
      left = probe + 1;
    }
  }

  int right = sum - left;
  T a = left < middle ? runs[left] : kPadding<T>;
  T b = right < end ? runs[right] : kPadding<T>;
#pragma unroll
  for (T& next : merged) {
    const bool from_right = b < a;
    next = from_right ? b : a;
    // Selections, and one load for both cases, since the lanes of a warp never agree.
    const int at = (from_right ? right : left) + 1;
    left = from_right ? left : at;
    right = from_right ? at : right;
    const T loaded = at < (from_right ? end : middle) ? runs[at] : kPadding<T>;
    a = from_right ? a : loaded;
    b = from_right ? loaded : b;
  }
}

/// Sorts the least `k` of the entries that the members hold into `sorted`. Each sorts its own, and
/// then computes its part of every merge, until that part lies past `k`.
template <class T>
__device__ void merge_sort(T (&held)[kMergeItems], int member, int team_size, int k, T* sorted) {
  constexpr int kItems = kMergeItems;
  bool works = member < team_size;
  if (works) sort_in_registers(held);
  for (int width = 1;; width *= 2) {  // Of a sorted run, in members.
    if (works) {
#pragma unroll
      for (int i = 0; i < kItems; ++i) sorted[member * kItems + i] = held[i];
    }
    __syncthreads();
    if (width >= team_size) return;

    const int first = member & -(2 * width);
    works &= (member - first) * kItems < k;
    if (first + width < team_size && works) {
      merge_part(sorted, first * kItems, (first + width) * kItems,
                 min(first + 2 * width, team_size) * kItems, member * kItems, held);
    }
    __syncthreads();
  }
}

}  // namespace cudatensor::sorting
