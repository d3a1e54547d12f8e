#pragma once

#include "kernels/resize/cuda_canvas.cuh"
#include "kernels/resize/sampling.hpp"

namespace cudatensor::resizing {

/// Filters that are not widened: each pixel gathers its 2x2 or 4x4 samples straight from memory. A
/// warp's lanes take neighbouring columns, so one load touches few cache lines, and skipped rows
/// are never read.
template <class Tuning>
class GatherSampler {
 public:
  __device__ void paint(const Canvas& canvas, const Tile& tile, const FramePlan& plan,
                        const Filter& filter) {
    bool is_between_samples = false;
    for_each_place<kSide, Tuning::kThreads>(
        tile, plan, [&](Direction direction, int grid, int place, const AxisMap& axis, int pixel) {
          if (grid > 0 && plan.has_triplets) return;
          is_between_samples |=
              taps_[direction][grid].set(direction, place, axis, filter.method, pixel);
        });
    // With `nearest`, or where pixels fall on samples, as at a frame's own size, one sample is all.
    const bool blends = __syncthreads_or(is_between_samples);
    const auto gather_as = [&](auto word, auto triplets) {
      using Word = decltype(word);
      blends ? gather<Word, triplets, kTaps, Tuning::kBlendedRows>(canvas, tile, plan)
             : gather<Word, triplets, 1, Tuning::kCopiedRows>(canvas, tile, plan);
    };
    if (plan.has_triplets) return gather_as(uint8_t{}, std::true_type{});
    visit_word_type(plan.sources, [&](auto word) { gather_as(word, std::false_type{}); });
  }

 private:
  static constexpr int kSide = Tuning::kWidth;
  static constexpr int kTaps = Tuning::kTaps;
  static constexpr int kWeights = kTaps == 2 ? 1 : kTaps;
  static constexpr int kCentralTap = kTaps / 2 - 1;

  // For each place along a side of the tile.
  struct alignas(16) Taps {
    int samples[kTaps][kSide];
    float weights[kWeights][kSide];

    // Returns whether more than the central tap has a weight. Four taps weigh subnormal samples.
    __device__ bool set(Direction direction, int place, const AxisMap& axis, Method method,
                        int pixel) {
      if constexpr (kTaps == 2) {
        const Pair pair = pair_at(axis, method, pixel);
        samples[0][place] = pair.samples[0];
        samples[1][place] = pair.samples[1];
        weights[0][place] = pair.weight;
        return pair.weight != 0;
      } else {
        const Filter filter{Method::bicubic, false};
        const Window window = window_at(axis, filter, pixel);
        const float scale = window.norm * (direction == kDown ? kFirstScale : kSecondScale);
#pragma unroll
        for (int tap = 0; tap < kTaps; ++tap) {
          samples[tap][place] = clamp_to(axis, window.first + tap);
          weights[tap][place] = window.weight(filter, tap) * scale;
        }
        return window.count == kTaps;
      }
    }
  };

  // One pixel's `N` taps along one axis, in registers.
  template <int N>
  struct Reach {
    int samples[N];
    float weights[kWeights];

    Reach() = default;

    __device__ Reach(const Taps& taps, int place) {
#pragma unroll
      for (int i = 0; i < N; ++i) samples[i] = taps.samples[N == 1 ? kCentralTap : i][place];
#pragma unroll
      for (int i = 0; i < kWeights; ++i) weights[i] = taps.weights[i][place];
    }

    template <class Value>
    __device__ float blend(const Value& value) const {
      if constexpr (N == 2) return mix(value(0), value(1), weights[0]);
      float sum = N == 1 ? value(0) : weights[0] * value(0);
#pragma unroll
      for (int i = 1; i < N; ++i) sum += weights[i % kWeights] * value(i);
      return sum;
    }
  };

  // A thread walks down one column, a group of `Rows` pixels at a time, while the L2 fetches for
  // its next group. One address serves all three bytes of a triplet.
  template <class Word, bool Triplets, int N, int Rows>
  __device__ void gather(const Canvas& canvas, const Tile& tile, const FramePlan& plan) const {
    constexpr int kSources = Triplets ? 1 : 3;
    constexpr int kGrids = Triplets ? 1 : 2;
    const Tile::Side columns = tile.columns(plan);
    const Tile::Side rows = tile.rows(plan);
    const int log2_columns = __ffs(columns.length) - 1;
    const int column = threadIdx.x & (columns.length - 1);
    if (!columns.shows(column)) return;
    const unsigned first_group = unsigned(rows.begin) / Rows + (threadIdx.x >> log2_columns);
    const unsigned group_step = Tuning::kThreads >> log2_columns;

    const Sources sources = plan.sources;
    Reach<N> across[kGrids];
    const uint8_t* tops[kSources][N];
#pragma unroll
    for (int grid = 0; grid < kGrids; ++grid) across[grid] = {taps_[kAcross][grid], column};
#pragma unroll
    for (int i = 0; i < kSources * N; ++i) {
      const Source& source = sources.components[i / N];
      const unsigned word = source.offset + across[grid_of(i / N)].samples[i % N] * source.step;
      tops[i / N][i % N] = source.plane + word * sizeof(Word);
    }

    // Neighbouring lanes ask for different rows, so that one request of a warp covers a group.
    const auto prefetch = [&](unsigned group) {
#pragma unroll
      for (int s = 0; s < kSources; ++s) {
        const int tap = N == 1 ? kCentralTap : threadIdx.x / Rows % N;
        const int row = taps_[kDown][grid_of(s)].samples[tap][group * Rows + threadIdx.x % Rows];
        prefetch_to_l2(row_below(tops[s][0], row, sources.components[s].stride));
      }
    };
    if (first_group * Rows < rows.end) prefetch(first_group);

    const Canvas::Brush brush(canvas, plan, column);
#pragma unroll 1
    for (unsigned group = first_group; group * Rows < rows.end; group += group_step) {
      if ((group + group_step) * Rows < rows.end) prefetch(group + group_step);
      Reach<N> downs[kGrids][Rows];
#pragma unroll
      for (int i = 0; i < kGrids * Rows; ++i) {
        downs[i / Rows][i % Rows] = {taps_[kDown][i / Rows], int(group * Rows + i % Rows)};
      }
      Triple samples[Rows];
#pragma unroll
      for (int c = 0; c < 3; ++c) {
        const int s = Triplets ? 0 : c;
        const Source& source = sources.components[s];
#pragma unroll
        for (int i = 0; i < Rows; ++i) {
          const Reach<N>& down = downs[grid_of(s)][i];
          samples[i].values[c] = across[grid_of(s)].blend([&](int x) {
            return down.blend([&](int y) {
              const uint8_t* at = row_below(tops[s][x], down.samples[y], source.stride);
              const Word word = __ldg(reinterpret_cast<const Word*>(at) + (c - s));
              const uint32_t sample = sample_in(word, source, sources.big_endian);
              return N == 4 ? as_subnormal(sample) : to_float(sample);
            });
          });
        }
      }
      brush.paint<1>(group * Rows, samples);
    }
  }

  static __device__ void prefetch_to_l2(const uint8_t* at) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(at));
  }

  // Left to itself the compiler picks the conversion from 16 bits, which is four times as slow.
  static __device__ float to_float(uint32_t sample) {
    float value;
    asm("cvt.rn.f32.u32 %0, %1;" : "=f"(value) : "r"(sample));
    return value;
  }

  Taps taps_[2][2];  // By direction and grid.
};

}  // namespace cudatensor::resizing
