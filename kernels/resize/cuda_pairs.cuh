#pragma once

#include "kernels/resize/color.hpp"
#include "kernels/resize/cuda_tile.cuh"
#include "kernels/resize/sampling.hpp"

namespace cudatensor::resizing {

/// Nearest and bilinear: each pixel gathers its four samples straight from memory. A warp's lanes
/// take neighbouring columns, so one load touches few cache lines, and skipped rows are never read.
struct PairSampler {
  using Tile = resizing::Tile<64, 16, 128>;
  static constexpr int kBlocksPerMultiprocessor = 8;

  struct alignas(16) Tap : Pair {};
  Tap taps[2][Tile::kWidth + Tile::kHeight];

  __device__ void fill(Tile& tile, const FramePlan& plan, const Filter& filter) {
    Tile::find_taps(plan, taps, [&](const AxisMap& axis, int pixel) {
      return Tap{pair_at(axis, filter.method, pixel)};
    });
    visit_word_type(plan.sources, [&](auto word) { gather<decltype(word)>(tile, plan); });
  }

 private:
  template <class Word>
  __device__ void gather(Tile& tile, const FramePlan& plan) const {
    const bool transpose = plan.transpose;
    const bool big_endian = plan.sources.big_endian;
    const int column = transpose ? threadIdx.x % Tile::kHeight : threadIdx.x % Tile::kWidth;
    const int first_row = transpose ? threadIdx.x / Tile::kHeight : threadIdx.x / Tile::kWidth;
    const int row_step = transpose ? Tile::kThreads / Tile::kHeight : Tile::kThreads / Tile::kWidth;
    constexpr int kRows = Tile::kWidth * Tile::kHeight / Tile::kThreads;

    // Results wait in registers: a store to shared memory would keep later loads from starting.
    float results[3][kRows];
#pragma unroll
    for (int c = 0; c < 3; ++c) {
      const Source source = plan.sources.components[c];
      const Tap* row_taps = taps[grid_of(c)] + Tile::columns(plan) + first_row;
      const Tap across = taps[grid_of(c)][column];
      const auto top_of = [&](int sample) {
        return source.plane + (source.offset + sample * source.step) * sizeof(Word);
      };
      const uint8_t* left = top_of(across.samples[0]);
      const uint8_t* right = top_of(across.samples[1]);
      const auto read = [&](const uint8_t* top, int row) {
        const auto* word = reinterpret_cast<const Word*>(top + int64_t{row} * source.stride);
        return to_float(sample_in(__ldg(word), source, big_endian));
      };
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
        const Tap down = row_taps[i * row_step];
        const int above = down.samples[0];
        const int below = down.samples[1];
        results[c][i] =
            mix(mix(read(left, above), read(left, below), down.weight),
                mix(read(right, above), read(right, below), down.weight), across.weight);
      }
    }
#pragma unroll
    for (int c = 0; c < 3; ++c) {
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
        tile.at(transpose, c, column, first_row + i * row_step) = results[c][i];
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
