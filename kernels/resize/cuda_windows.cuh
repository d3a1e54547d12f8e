#pragma once

#include "kernels/resize/cuda_tile.cuh"
#include "kernels/resize/sampling.hpp"

namespace cudatensor::resizing {

/// Bicubic and antialiased filters, in two passes. Threads filter pieces of a plane's rows
/// vertically, whatever components they hold, into lines in shared memory; then they filter the
/// lines horizontally. A line holds one chunk of the columns at a time, so any ratio fits.
template <class Tuning, Method kMethod>
struct WindowSampler {
  using Tile = typename Tuning::Tile;
  static constexpr int kLines = Tile::kHeight;

  Window taps[2][Tile::kWidth + Tile::kHeight];
  alignas(16) float lines[kLines][Tuning::kChunkWords + 4];

  __device__ void fill(Tile& tile, const FramePlan& plan, const Filter& asked) {
    // A method that is known when compiling keeps the other's arithmetic out of the loops.
    const Filter filter{kMethod, asked.antialias};
    Tile::find_taps(plan, taps,
                    [&](const AxisMap& axis, int pixel) { return window_at(axis, filter, pixel); });
    __syncthreads();
    for (int first = 0, end = 0; first < 3; first = end) {
      end = end_of_pass(plan, first);
      filter_plane(tile, plan, filter, first, end);
    }
  }

 private:
  // What a thread loads at once.
  struct alignas(16) Piece {
    static constexpr int kParts = 4;
    uint32_t parts[kParts];
  };
  static constexpr int kPieceBytes = sizeof(Piece);

  // The words of a row, from `begin` up to and without `end`.
  struct Chunk {
    int begin;
    int end;
  };

  __device__ void filter_plane(Tile& tile, const FramePlan& plan, const Filter& filter, int first,
                               int end) {
    Chunk all{INT32_MAX, 0};
#pragma unroll 1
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
    all.begin &= -kPieceBytes;

    for (int first_row = 0; first_row < Tile::rows(plan); first_row += kLines) {
      for (int begin = all.begin; begin < all.end; begin += Tuning::kChunkWords) {
        const Chunk chunk{begin, min(begin + Tuning::kChunkWords, all.end)};
        visit_word_type(plan.sources, [&](auto word) {
          filter_down<decltype(word)>(plan, filter, first, first_row, chunk);
        });
        __syncthreads();
#pragma unroll 1
        for (int c = first; c < end; ++c) {
          filter_across(tile, plan, filter, c, first_row, chunk, all);
        }
        __syncthreads();
      }
    }
  }

  template <class Word>
  __device__ void filter_down(const FramePlan& plan, const Filter& filter, int c, int first_row,
                              const Chunk& chunk) {
    constexpr int kWords = kPieceBytes / sizeof(Word);
    const Source source = plan.sources.components[c];
    const AxisMap& axis = plan.grids[grid_of(c)].y;
    const bool aligned =
        (reinterpret_cast<uintptr_t>(source.plane) | source.stride) % kPieceBytes == 0;
    const unsigned pieces = divide_up<unsigned>(chunk.end - chunk.begin, kWords);

    for (unsigned task = threadIdx.x; task < kLines * pieces; task += Tile::kThreads) {
      const int line = task / pieces;
      const int word = task % pieces * kWords;
      const int byte = (chunk.begin + word) * sizeof(Word);
      const Window window = taps[grid_of(c)][Tile::columns(plan) + first_row + line];
      const auto filter_with = [&](auto in_flight, const auto& load) {
        filter_piece<Word, in_flight>(plan, filter, c, window, byte, load, &lines[line][word]);
      };

      // A load may stray into a neighbouring row, but not out of the plane.
      const int rows_below = axis.last - clamp_to(axis, window.first + window.count - 1);
      const int64_t room = int64_t{rows_below} * source.stride + source.row_bytes - byte;
      const int64_t room_before = int64_t{clamp_to(axis, window.first)} * source.stride + byte;
      if (aligned && room >= kPieceBytes) {
        filter_with(Count<Tuning::kRowsInFlight>{},
                    [](const uint8_t* at) { return load_aligned(at); });
      } else if (room >= kPieceBytes + 4 && room_before >= 3) {
        filter_with(Count<Tuning::kShiftedRowsInFlight>{},
                    [](const uint8_t* at) { return load_shifted(at); });
      } else {
        filter_with(Count<1>{},
                    [&](const uint8_t* at) { return load_bytes(at, source.row_bytes - byte); });
      }
    }
  }

  template <int N>
  using Count = std::integral_constant<int, N>;

  static __device__ Piece load_aligned(const uint8_t* at) {
    return bit_cast<Piece>(__ldg(reinterpret_cast<const uint4*>(at)));
  }

  // Also reads up to three bytes before the piece, and up to four after it.
  static __device__ Piece load_shifted(const uint8_t* at) {
    const auto address = reinterpret_cast<uintptr_t>(at);
    const auto* parts = reinterpret_cast<const uint32_t*>(address & ~uintptr_t{3});
    uint32_t loaded[Piece::kParts + 1];
#pragma unroll
    for (int i = 0; i <= Piece::kParts; ++i) loaded[i] = __ldg(parts + i);
    Piece piece;
#pragma unroll
    for (int i = 0; i < Piece::kParts; ++i) {
      piece.parts[i] = __funnelshift_r(loaded[i], loaded[i + 1], 8 * address);
    }
    return piece;
  }

  static __device__ Piece load_bytes(const uint8_t* at, int count) {
    Piece piece{};
#pragma unroll
    for (int i = 0; i < kPieceBytes; ++i) {
      if (i < count) piece.parts[i / 4] |= uint32_t{__ldg(at + i)} << 8 * (i % 4);
    }
    return piece;
  }

  // Filters the piece that starts `byte` into each row of `window`.
  template <class Word, int InFlight, class Load>
  static __device__ void filter_piece(const FramePlan& plan, const Filter& filter, int c,
                                      const Window& window, int byte, const Load& load, float* to) {
    constexpr int kWords = kPieceBytes / sizeof(Word);
    constexpr int kPerPart = kWords / Piece::kParts;
    // A sample's bits, read as a float, are the subnormal sample * 2^-149. Scaling the weights and
    // the sums to make up for that saves converting every sample.
    constexpr float kWeightScale = 0x1p100F;
    constexpr float kSumScale = 0x1p49F;

    const Source source = plan.sources.components[c];
    const bool big_endian = plan.sources.big_endian;
    const AxisMap& axis = plan.grids[grid_of(c)].y;
    const int top = axis.first;
    const int bottom = clamp_to(axis, window.first + window.count - 1);
    const uint8_t* column = source.plane + byte;

    struct alignas(16) Sums {
      float values[kWords];
    } sums{};
    const auto load_tap = [&](int tap) {
      return load(row_below(column, max(min(window.first + tap, bottom), top), source.stride));
    };
#pragma unroll 1
    for (int tap = 0; tap < window.count; tap += InFlight) {
      Piece pieces[InFlight];
#pragma unroll
      for (int t = 0; t < InFlight; ++t) pieces[t] = load_tap(tap + t);
#pragma unroll
      for (int t = 0; t < InFlight; ++t) {
        // A branch here would draw the loads down into it, and they would wait for each other.
        const float weight =
            tap + t < window.count ? window.weight(filter, tap + t) * kWeightScale : 0;
#pragma unroll
        for (int i = 0; i < kWords; ++i) {
          const uint32_t part = pieces[t].parts[i / kPerPart];
          const uint32_t sample =
              sizeof(Word) == 1
                  ? __byte_perm(part, 0, 0x4440 + i % kPerPart)
                  : sample_in(static_cast<Word>(part >> 8 * sizeof(Word) * (i % kPerPart)), source,
                              big_endian);
          sums.values[i] += weight * __uint_as_float(sample);
        }
      }
    }
    for (float& sum : sums.values) sum *= kSumScale * window.norm;
    *reinterpret_cast<Sums*>(to) = sums;
  }

  // Adds the taps that lie in `chunk`, which is a part of `all`, to the tile.
  __device__ void filter_across(Tile& tile, const FramePlan& plan, const Filter& filter, int c,
                                int first_row, const Chunk& chunk, const Chunk& all) const {
    // A thread's lines share each weight.
    constexpr int kGroups = std::min(Tile::kThreads / Tile::kWidth, int{kLines});
    constexpr int kLinesPerThread = kLines / kGroups;
    const int column = threadIdx.x / kGroups;
    const int first_line = threadIdx.x % kGroups;
    if (column >= Tile::columns(plan)) return;

    const int step = plan.sources.components[c].step;
    const int origin = plan.sources.components[c].offset - chunk.begin;
    const int first = plan.grids[grid_of(c)].x.first;
    const int last = plan.grids[grid_of(c)].x.last;
    const Window window = taps[grid_of(c)][column];
    int first_tap = 0;
    int end_tap = window.count;
    if (all.end - all.begin > Tuning::kChunkWords) {
      // The chunk that holds an edge sample also takes the taps beyond that edge.
      const int low = divide_up(-origin, step);
      const int end = divide_up(chunk.end - chunk.begin - origin, step);
      if (low > first) first_tap = max(low - window.first, 0);
      if (end <= last) end_tap = min(end - window.first, end_tap);
      if (max(low, first) >= min(end, last + 1)) end_tap = 0;
    }

    float sums[kLinesPerThread] = {};
#pragma unroll 4
    for (int tap = first_tap; tap < end_tap; ++tap) {
      const float weight = window.weight(filter, tap);
      const float* words =
          &lines[first_line][origin] + max(min(window.first + tap, last), first) * step;
#pragma unroll
      for (int i = 0; i < kLinesPerThread; ++i) {
        sums[i] += weight * words[i * kGroups * std::size(lines[0])];
      }
    }
#pragma unroll
    for (int i = 0; i < kLinesPerThread; ++i) {
      float& sample = tile.at(plan.transpose, c, column, first_row + first_line + i * kGroups);
      sample = (chunk.begin == all.begin ? 0 : sample) + sums[i] * window.norm;
    }
  }
};

}  // namespace cudatensor::resizing
