#pragma once

#include "kernels/resize/color.hpp"
#include "kernels/resize/cuda_tile.cuh"
#include "kernels/resize/sampling.hpp"

namespace cudatensor::resizing {

/// Nearest and bilinear: each pixel gathers its four samples straight from memory. A warp's lanes
/// take neighbouring columns, so one load touches few cache lines, and skipped rows are never read.
template <class Tuning>
struct PairSampler {
  using Tile = typename Tuning::Tile;

  struct alignas(16) Tap : Pair {};
  Tap taps[2][Tile::kWidth + Tile::kHeight];

  __device__ void fill(Tile& tile, const FramePlan& plan, const Filter& filter) {
    bool has_weight = false;
    Tile::find_taps(plan, taps, [&](const AxisMap& axis, int pixel) {
      const Pair pair = pair_at(axis, filter.method, pixel);
      has_weight |= pair.weight != 0;
      return Tap{pair};
    });
    // With `nearest`, or where pixels fall on samples, as at a frame's own size, one sample is all.
    const bool blends = __syncthreads_or(has_weight);
    visit_word_type(plan.sources, [&](auto word) {
      if (!blends) return gather<decltype(word), false, 3>(tile, plan, 0);
#pragma unroll 1
      for (int c = 0; c < 3; ++c) gather<decltype(word), true, 1>(tile, plan, c);
    });
  }

 private:
  template <class Word, bool Blends, int Components>
  __device__ void gather(Tile& tile, const FramePlan& plan, int first) const {
    const bool transpose = plan.transpose;
    const bool big_endian = plan.sources.big_endian;
    const int column = transpose ? threadIdx.x % Tile::kHeight : threadIdx.x % Tile::kWidth;
    constexpr int kRows = Tile::kWidth * Tile::kHeight / Tile::kThreads;
    const int first_row =
        kRows * (transpose ? threadIdx.x / Tile::kHeight : threadIdx.x / Tile::kWidth);

    // Results wait in registers: a store to shared memory would keep later loads from starting.
    float results[Components][kRows];
#pragma unroll
    for (int c = 0; c < Components; ++c) {
      const Source source = plan.sources.components[first + c];
      const Tap* row_taps = taps[grid_of(first + c)] + Tile::columns(plan) + first_row;
      const Tap across = taps[grid_of(first + c)][column];
      const auto top_of = [&](int sample) {
        return row_below(source.plane, source.offset + sample * source.step, sizeof(Word));
      };
      const uint8_t* left = top_of(across.samples[0]);
      const uint8_t* right = top_of(across.samples[1]);
      const auto read = [&](const uint8_t* top, int row) {
        const auto* word = reinterpret_cast<const Word*>(row_below(top, row, source.stride));
        return to_float(sample_in(__ldg(word), source, big_endian));
      };
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
        const Tap down = row_taps[i];
        const int above = down.samples[0];
        const int below = down.samples[1];
        results[c][i] = read(left, above);
        if constexpr (Blends) {
          results[c][i] =
              mix(mix(results[c][i], read(left, below), down.weight),
                  mix(read(right, above), read(right, below), down.weight), across.weight);
        }
      }
    }
#pragma unroll
    for (int c = 0; c < Components; ++c) {
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
        tile.at(transpose, first + c, column, first_row + i) = results[c][i];
      }
    }
  }

  // Left to itself the compiler picks the conversion from 16 bits, which is four times as slow.
  static __device__ float to_float(uint32_t sample) {
    float value;
    asm("cvt.rn.f32.u32 %0, %1;" : "=f"(value) : "r"(sample));
    return value;
  }
};

}  // namespace cudatensor::resizing
