// How the threads of a block share out planes, and merge what they found. Internal.
#pragma once

#include <cstdint>

#include "kernels/reduce/summary.hpp"

namespace cudatensor::reduce {

inline constexpr int kBlockSize = 128;

/// Summaries in shared memory, word by word, so that adjacent ones lie in different banks.
template <class T, int kCount>
class Slots {
 public:
  __device__ Summary<T> get(int slot) const {
    Words words;
#pragma unroll
    for (int i = 0; i < kWords; ++i) words.values[i] = words_[i][slot];
    return bit_cast<Summary<T>>(words);
  }

  __device__ void set(int slot, const Summary<T>& summary) {
    const auto words = bit_cast<Words>(summary);
#pragma unroll
    for (int i = 0; i < kWords; ++i) words_[i][slot] = words.values[i];
  }

 private:
  static constexpr int kWords = sizeof(Summary<T>) / sizeof(uint64_t);
  struct Words {
    uint64_t values[kWords];
  };

  uint64_t words_[kWords][kCount];
};

/// Adjacent threads of a block, which work on the same planes. Teams are numbered along grid x.
struct Team {
  int log2_size;

  /// The largest team of at most `threads`, or of one.
  static Team within(int64_t threads) {
    Team team{0};
    while (team.size() < kBlockSize && team.size() * 2 <= threads) ++team.log2_size;
    return team;
  }

  __host__ __device__ int size() const { return 1 << log2_size; }
  __host__ __device__ int per_block() const { return kBlockSize >> log2_size; }
  __device__ int member() const { return threadIdx.x & (size() - 1); }
  __device__ uint32_t number() const {
    return blockIdx.x * per_block() + (threadIdx.x >> log2_size);
  }

  /// Called once by the whole block, each thread with its summaries of its team's kChannels planes.
  /// Calls `use(plane, total)` for each of the block's planes, on adjacent threads. A tree across
  /// the block halves the busy warps at each step, where shuffles would keep them all busy.
  template <class T, int kChannels, class Use>
  __device__ void merge(const Summary<T> (&own)[kChannels], Use use) const {
    __shared__ Slots<T, kBlockSize * kChannels> slots;
    const int planes = per_block() * kChannels;
    const int first = member() * planes + (threadIdx.x >> log2_size) * kChannels;
#pragma unroll
    for (int c = 0; c < kChannels; ++c) slots.set(first + c, own[c]);
    __syncthreads();
    for (int half = kBlockSize * kChannels / 2; half >= planes; half /= 2) {
#pragma unroll 1
      for (int i = threadIdx.x; i < half; i += kBlockSize) {
        Summary<T> total = slots.get(i);
        total.merge(slots.get(i + half));
        slots.set(i, total);
      }
      __syncthreads();
    }
#pragma unroll 1
    for (int i = threadIdx.x; i < planes; i += kBlockSize)
      use(blockIdx.x * planes + i, slots.get(i));
  }
};

}  // namespace cudatensor::reduce
