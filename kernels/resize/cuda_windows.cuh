#pragma once

#include "kernels/resize/cuda_tile.cuh"
#include "kernels/resize/sampling.hpp"

namespace cudatensor::resizing {

/// Bicubic and antialiased filters, in two passes. A warp filters whole words of a plane
/// vertically, whatever components they hold, into a line in shared memory; then threads filter the
/// lines horizontally. A line holds one chunk of the columns at a time, so any ratio fits.
struct WindowSampler {
  using Tile = resizing::Tile<32, 16, 128>;
  static constexpr int kBlocksPerMultiprocessor = 6;

  static constexpr int kWarp = 32;
  static constexpr int kLines = 16;
  static constexpr int kLoadsPerLane = 3;
  static constexpr int kChunkBytes = kLoadsPerLane * kWarp * sizeof(uint32_t);
  static constexpr int kRowsPerThread = 4;  // They share each horizontal weight.
  static constexpr int kUnroll = 6;         // Rows in flight for each warp.

  Window taps[2][Tile::kWidth + Tile::kHeight];
  alignas(16) float lines[kLines][kChunkBytes + 4];

  __device__ void fill(Tile& tile, const FramePlan& plan, const Filter& filter) {
    Tile::find_taps(plan, taps,
                    [&](const AxisMap& axis, int pixel) { return window_at(axis, filter, pixel); });
    visit_word_type(plan.sources, [&](auto word) {
      for (int first = 0, end = 0; first < 3; first = end) {
        end = end_of_pass(plan, first);
        filter_plane<decltype(word)>(tile, plan, filter, first, end);
      }
    });
  }

 private:
  // The words of a row, from `begin` up to and without `end`.
  struct Chunk {
    int begin;
    int end;
  };

  template <class Word>
  __device__ void filter_plane(Tile& tile, const FramePlan& plan, const Filter& filter, int first,
                               int end) {
    Chunk all{INT32_MAX, 0};
    for (int c = first; c < end; ++c) {
      const Source& source = plan.sources.components[c];
      const AxisMap& axis = plan.grids[grid_of(c)].x;
      const Window& a = taps[grid_of(c)][0];
      const Window& b = taps[grid_of(c)][Tile::columns(plan) - 1];
      const int low = clamp_to(axis, min(a.first, b.first));
      const int high = clamp_to(axis, max(a.first + a.count, b.first + b.count) - 1);
      all = {min(all.begin, source.offset + low * source.step),
             max(all.end, source.offset + high * source.step + 1)};
    }
    constexpr int kWords = kChunkBytes / sizeof(Word);
    all.begin -= all.begin % (sizeof(uint32_t) / sizeof(Word));

    for (int first_row = 0; first_row < Tile::rows(plan); first_row += kLines) {
      for (int begin = all.begin; begin < all.end; begin += kWords) {
        const Chunk chunk{begin, min(begin + kWords, all.end)};
        filter_down<Word>(plan, filter, first, first_row, chunk);
        __syncthreads();
        for (int c = first; c < end; ++c) {
          filter_across(tile, plan, filter, c, first_row, chunk, begin == all.begin);
        }
        __syncthreads();
      }
    }
  }

  template <class Word>
  __device__ void filter_down(const FramePlan& plan, const Filter& filter, int c, int first_row,
                              const Chunk& chunk) {
    const Source& source = plan.sources.components[c];
    const int row_bytes = source.row_bytes;
    const bool whole_loads = (reinterpret_cast<uintptr_t>(source.plane) | source.stride) % 4 == 0 &&
                             round_up<int>(chunk.end * sizeof(Word), 4) <= row_bytes;
    for (int line = threadIdx.x / kWarp; line < kLines; line += Tile::kThreads / kWarp) {
      if (whole_loads) {
        filter_line<Word, kUnroll>(
            plan, filter, c, first_row, line, chunk,
            [](const uint8_t* at, int) { return __ldg(reinterpret_cast<const uint32_t*>(at)); });
      } else {
        filter_line<Word, 1>(plan, filter, c, first_row, line, chunk,
                             [=](const uint8_t* at, int byte) {
                               uint32_t bits = 0;
                               for (int i = 0; i < 4; ++i)
                                 bits |= byte + i < row_bytes ? __ldg(at + i) << 8 * i : 0;
                               return bits;
                             });
      }
    }
  }

  // `load(at, byte)` gives the four bytes at `at`, which is `byte` into its row.
  template <class Word, int Unroll, class Load>
  __device__ void filter_line(const FramePlan& plan, const Filter& filter, int c, int first_row,
                              int line, const Chunk& chunk, const Load& load) {
    constexpr int kPerLoad = sizeof(uint32_t) / sizeof(Word);
    // A sample's bits, read as a float, are the subnormal sample * 2^-149. Scaling the weights and
    // the sums to make up for that saves converting every sample.
    constexpr float kWeightScale = 0x1p100F;
    constexpr float kSumScale = 0x1p49F;

    const Source source = plan.sources.components[c];
    const bool big_endian = plan.sources.big_endian;
    const AxisMap& axis = plan.grids[grid_of(c)].y;
    const Window window = taps[grid_of(c)][Tile::columns(plan) + first_row + line];
    const int lane = threadIdx.x % kWarp;
    const int lane_byte = chunk.begin * sizeof(Word) + lane * sizeof(uint32_t);
    const int end_byte = chunk.end * sizeof(Word);

    struct alignas(kPerLoad * sizeof(float)) Sums {
      float values[kPerLoad];
    } sums[kLoadsPerLane] = {};
    for (int tap = 0; tap < window.count; tap += Unroll) {
      uint32_t bits[Unroll][kLoadsPerLane];
#pragma unroll
      for (int t = 0; t < Unroll; ++t) {
        const int row = clamp_to(axis, window.first + tap + t);
        const uint8_t* at = source.plane + lane_byte + int64_t{row} * source.stride;
#pragma unroll
        for (int i = 0; i < kLoadsPerLane; ++i) {
          const int skip = i * kWarp * sizeof(uint32_t);
          const bool needed = tap + t < window.count && lane_byte + skip < end_byte;
          bits[t][i] = needed ? load(at + skip, lane_byte + skip) : 0;
        }
      }
#pragma unroll
      for (int t = 0; t < Unroll; ++t) {
        if (tap + t >= window.count) break;
        const float weight = window.weight(filter, tap + t) * kWeightScale;
#pragma unroll
        for (int i = 0; i < kLoadsPerLane; ++i) {
#pragma unroll
          for (int k = 0; k < kPerLoad; ++k) {
            const uint32_t sample =
                sizeof(Word) == 1 ? __byte_perm(bits[t][i], 0, 0x4440 + k)
                                  : sample_in(static_cast<Word>(bits[t][i] >> 8 * sizeof(Word) * k),
                                              source, big_endian);
            sums[i].values[k] += weight * __uint_as_float(sample);
          }
        }
      }
    }
#pragma unroll
    for (int i = 0; i < kLoadsPerLane; ++i) {
      for (float& sum : sums[i].values) sum *= kSumScale * window.norm;
      reinterpret_cast<Sums*>(lines[line])[i * kWarp + lane] = sums[i];
    }
  }

  // Adds the taps that lie in `chunk` to the tile.
  __device__ void filter_across(Tile& tile, const FramePlan& plan, const Filter& filter, int c,
                                int first_row, const Chunk& chunk, bool is_first_chunk) const {
    constexpr int kGroups = kLines / kRowsPerThread;
    const int column = threadIdx.x / kGroups;
    const int first_line = threadIdx.x % kGroups;
    if (column >= Tile::columns(plan)) return;

    const int step = plan.sources.components[c].step;
    const int origin = plan.sources.components[c].offset - chunk.begin;
    const AxisMap& axis = plan.grids[grid_of(c)].x;
    const Window window = taps[grid_of(c)][column];
    // The chunk that holds an edge sample also takes the taps beyond that edge.
    const int low = divide_up(-origin, step);
    const int end = divide_up(chunk.end - chunk.begin - origin, step);
    const int first_tap = low <= axis.first ? 0 : max(low - window.first, 0);
    const int end_tap = end > axis.last ? window.count : min(end - window.first, window.count);
    const bool has_samples = max(low, axis.first) < min(end, axis.last + 1);

    float sums[kRowsPerThread] = {};
    for (int tap = first_tap; has_samples && tap < end_tap; ++tap) {
      const float weight = window.weight(filter, tap);
      const int word = origin + clamp_to(axis, window.first + tap) * step;
#pragma unroll
      for (int i = 0; i < kRowsPerThread; ++i) {
        sums[i] += weight * lines[first_line + i * kGroups][word];
      }
    }
#pragma unroll
    for (int i = 0; i < kRowsPerThread; ++i) {
      float& sample = tile.at(plan.transpose, c, column, first_row + first_line + i * kGroups);
      sample = (is_first_chunk ? 0 : sample) + sums[i] * window.norm;
    }
  }
};

}  // namespace cudatensor::resizing
