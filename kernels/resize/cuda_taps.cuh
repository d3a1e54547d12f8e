// The samples and weights of filters that are not widened, and how a thread reads those samples.
#pragma once

#include "kernels/resize/cuda_tile.cuh"
#include "kernels/resize/sampling.hpp"

namespace cudatensor::resizing {

/// For each place along a side of the tile. Two taps need one weight. Four weigh subnormal samples.
template <int Count, int Side>
struct alignas(16) Taps {
  static constexpr int kWeights = Count == 2 ? 1 : Count;
  static constexpr int kCentral = Count / 2 - 1;

  int samples[Count][Side];
  float weights[kWeights][Side];
  int firsts[Side];  ///< The taps are also this sample and those after it, each clamped.

  /// Returns whether more than the central tap has a weight.
  __device__ bool set(Direction direction, int place, const AxisMap& axis, Method method,
                      int pixel) {
    if constexpr (Count == 2) {
      const Pair pair = pair_at(axis, method, pixel);
      const bool blends = pair.samples[0] != pair.samples[1];
      firsts[place] = samples[0][place] = pair.samples[0];
      samples[1][place] = pair.samples[1];
      weights[0][place] = blends ? pair.weight : 0;
      return blends;
    } else {
      const Filter filter{Method::bicubic, false};
      const Window window = window_at(axis, filter, pixel);
      const float scale = window.norm * (direction == kDown ? kFirstScale : kSecondScale);
      firsts[place] = window.first;
#pragma unroll
      for (int tap = 0; tap < Count; ++tap) {
        samples[tap][place] = clamp_to(axis, window.first + tap);
        weights[tap][place] = window.weight(filter, tap) * scale;
      }
      return window.count == Count;
    }
  }
};

/// One pixel's taps along one axis, in registers: all of them, or with `N` = 1 the central one.
template <int N>
struct Reach {
  static constexpr int kWeights = N == 4 ? N : 1;

  int samples[N];
  float weights[kWeights];

  Reach() = default;

  template <class Taps>
  __device__ Reach(const Taps& taps, int place) {
#pragma unroll
    for (int i = 0; i < N; ++i) samples[i] = taps.samples[N == 1 ? Taps::kCentral : i][place];
#pragma unroll
    for (int i = 0; i < kWeights; ++i) weights[i] = taps.weights[i][place];
  }

  template <class Value>
  __device__ float blend(const Value& value) const {
    if constexpr (N == 2) return mix(value(0), value(1), weights[0]);
    // Which product is fused must not be the compiler's choice, or two kernels could differ.
    float sum = N == 1 ? value(0) : weights[0] * value(0);
#pragma unroll
    for (int i = 1; i < N; ++i) sum = fmaf(weights[i % kWeights], value(i), sum);
    return sum;
  }
};

/// Keeps the last `N` values, oldest first.
template <int N>
__device__ void push(float (&kept)[N], float value) {
#pragma unroll
  for (int i = 1; i < N; ++i) kept[i - 1] = kept[i];
  kept[N - 1] = value;
}

/// The `N` columns of samples that make one column of pixels. One address serves all three bytes
/// of a triplet.
template <class Word, bool Triplets, int N>
class Strip {
 public:
  static constexpr int kGrids = Triplets ? 1 : 2;

  static __device__ int grid_for(int c) { return Triplets ? 0 : grid_of(c); }

  template <class Taps>
  __device__ Strip(const FramePlan& plan, const Taps (&across)[kGrids], int column)
      : sources_(plan.sources) {
#pragma unroll
    for (int grid = 0; grid < kGrids; ++grid) across_[grid] = {across[grid], column};
#pragma unroll
    for (int i = 0; i < kSources * N; ++i) {
      const Source& source = sources_.components[i / N];
      const unsigned word = source.offset + across_[grid_of(i / N)].samples[i % N] * source.step;
      tops_[i / N][i % N] = source.plane + word * sizeof(Word);
    }
  }

  __device__ const Reach<N>& across(int c) const { return across_[grid_for(c)]; }

  __device__ float sample(int c, int tap, int row) const {
    const int s = Triplets ? 0 : c;
    const Source& source = sources_.components[s];
    const uint8_t* at = row_below(tops_[s][tap], row, source.stride);
    const Word word = __ldg(reinterpret_cast<const Word*>(at) + (c - s));
    const uint32_t bits = sample_in(word, source, sources_.big_endian);
    return N == 4 ? as_subnormal(bits) : to_float(bits);
  }

  /// Asks the L2 for a row of the components on `grid`.
  __device__ void prefetch(int grid, int row) const {
#pragma unroll
    for (int s = 0; s < kSources; ++s) {
      if (grid_of(s) != grid) continue;
      const uint8_t* at = row_below(tops_[s][0], row, sources_.components[s].stride);
      asm volatile("prefetch.global.L2 [%0];" ::"l"(at));
    }
  }

 private:
  static constexpr int kSources = Triplets ? 1 : 3;

  // Left to itself the compiler picks the conversion from 16 bits, which is four times as slow.
  static __device__ float to_float(uint32_t bits) {
    float value;
    asm("cvt.rn.f32.u32 %0, %1;" : "=f"(value) : "r"(bits));
    return value;
  }

  const Sources sources_;
  Reach<N> across_[kGrids];
  const uint8_t* tops_[kSources][N];
};

}  // namespace cudatensor::resizing
