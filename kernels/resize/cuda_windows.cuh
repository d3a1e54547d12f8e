#pragma once

#include "kernels/resize/cuda_canvas.cuh"
#include "kernels/resize/cuda_pieces.cuh"
#include "kernels/resize/sampling.hpp"

namespace cudatensor::resizing {

/// Antialiased filters, in two passes. Threads filter pieces of a plane's rows vertically, whatever
/// components they hold, into lines in shared memory; then they filter the lines horizontally. A
/// line holds one chunk of the columns at a time, so any ratio fits.
template <class Tuning, Method kMethod>
class WindowSampler {
 public:
  __device__ void paint(const Canvas& canvas, const Tile& tile, const FramePlan& plan,
                        const Filter&) {
    for_each_place<Tuning::kWidth, Tuning::kThreads, 2>(
        tile, plan, [&](Direction direction, int grid, int place, const AxisMap& axis, int pixel) {
          windows_[direction][grid][place] = window_at(axis, filter(), pixel);
        });
    __syncthreads();

    const Tile::Side columns = tile.columns(plan);
    for (int first_row = 0; first_row < tile.rows(plan).end; first_row += kLines) {
      Triple samples[kLinesPerThread] = {};
      for (int first = 0, end = 0; first < 3; first = end) {
        end = end_of_pass(plan, first);
        filter_plane(plan, first, end, columns, first_row, samples);
      }
      if (!columns.shows(column())) continue;
      for (Triple& sums : samples) {
        for (int c = 0; c < 3; ++c) sums.values[c] *= windows_[kAcross][grid_of(c)][column()].norm;
      }
      Canvas::Brush(canvas, plan, column()).paint<kTeam>(first_row + first_line(), samples);
    }
  }

 private:
  static constexpr int kLines = Tuning::kMaxHeight;
  // Horizontally, a team of threads takes each column. A thread's lines share each weight.
  static constexpr int kTeam = std::min(Tuning::kThreads / Tuning::kWidth, int{kLines});
  static constexpr int kLinesPerThread = kLines / kTeam;
  static __device__ int column() { return threadIdx.x / kTeam; }
  static __device__ int first_line() { return threadIdx.x % kTeam; }

  // A method that is known when compiling keeps the other's arithmetic out of the loops.
  static __device__ Filter filter() { return {kMethod, true}; }

  template <int N>
  using InFlight = std::integral_constant<int, N>;

  // The words of a row, from `begin` up to and without `end`.
  struct Chunk {
    int begin;
    int end;
  };

  // Sums up the components from `first` up to and without `end`, which share a plane.
  __device__ void filter_plane(const FramePlan& plan, int first, int end, const Tile::Side& columns,
                               int first_row, Triple (&samples)[kLinesPerThread]) {
    Chunk all{INT32_MAX, 0};
#pragma unroll 1
    for (int c = first; c < end; ++c) {
      const Source& source = plan.sources.components[c];
      const Window& a = windows_[kAcross][grid_of(c)][0];
      const Window& b = windows_[kAcross][grid_of(c)][columns.length - 1];
      const int low = min(a.first, b.first);
      const int high = max(a.first + a.count, b.first + b.count) - 1;
      all = {min(all.begin, source.offset + low * source.step),
             max(all.end, source.offset + high * source.step + 1)};
    }
    all.begin &= -Piece::kBytes;

    for (int begin = all.begin; begin < all.end; begin += Tuning::kChunkWords) {
      const Chunk chunk{begin, min(begin + Tuning::kChunkWords, all.end)};
      visit_word_type(plan.sources, [&](auto word) {
        filter_down<decltype(word)>(plan, first, first_row, chunk);
      });
      __syncthreads();
#pragma unroll
      for (int c = 0; c < 3; ++c) {
        if (c >= first && c < end && columns.shows(column())) {
          filter_across(plan, c, chunk, samples);
        }
      }
      __syncthreads();
    }
  }

  template <class Word>
  __device__ void filter_down(const FramePlan& plan, int c, int first_row, const Chunk& chunk) {
    constexpr int kWords = Piece::kBytes / sizeof(Word);
    const Source source = plan.sources.components[c];
    const int last_row = plan.grids[grid_of(c)].y.last;
    const unsigned pieces = divide_up<unsigned>(chunk.end - chunk.begin, kWords);

    for (unsigned task = threadIdx.x; task < kLines * pieces; task += Tuning::kThreads) {
      const int line = task / pieces;
      const int word = task % pieces * kWords;
      const int byte = (chunk.begin + word) * sizeof(Word);
      const Window window = windows_[kDown][grid_of(c)][first_row + line];
      const auto filter_with = [&](auto in_flight, const auto& load) {
        filter_piece<Word, in_flight>(source, plan.sources.big_endian, window, byte, load,
                                      &lines_[line][word]);
      };

      const int rows_below = last_row - (window.first + window.count - 1);
      const Load widest = widest_load(source, byte, window.first, rows_below);
      if (widest == Load::aligned) {
        filter_with(InFlight<Tuning::kRowsInFlight>{},
                    [](const uint8_t* at) { return Piece::aligned(at); });
      } else if (widest == Load::shifted) {
        filter_with(InFlight<Tuning::kRowsInFlight>{},
                    [](const uint8_t* at) { return Piece::shifted(at); });
      } else {
        filter_with(InFlight<1>{}, [&](const uint8_t* at) {
          return Piece::bytewise(at, source.row_bytes - byte);
        });
      }
    }
  }

  // Filters the piece that starts `byte` into each row of `window`.
  template <class Word, int Rows, class Loader>
  static __device__ void filter_piece(const Source& source, bool big_endian, const Window& window,
                                      int byte, const Loader& load, float* to) {
    constexpr int kWords = Piece::kBytes / sizeof(Word);
    const uint8_t* top = row_below(source.plane + byte, window.first, source.stride);
    struct alignas(16) Sums {
      float values[kWords];
    } sums{};
#pragma unroll 1
    for (int tap = 0; tap < window.count; tap += Rows) {
      Piece pieces[Rows];
#pragma unroll
      for (int t = 0; t < Rows; ++t) {
        pieces[t] = load(row_below(top, min(tap + t, window.count - 1), source.stride));
      }
#pragma unroll
      for (int t = 0; t < Rows; ++t) {
        // A branch here would draw the loads down into it, and they would wait for each other.
        const float weight =
            tap + t < window.count ? window.weight(filter(), tap + t) * kFirstScale : 0;
#pragma unroll
        for (int i = 0; i < kWords; ++i) {
          const uint32_t sample = sample_in(pieces[t].template word<Word>(i), source, big_endian);
          sums.values[i] += weight * as_subnormal(sample);
        }
      }
    }
    for (float& sum : sums.values) sum *= kSecondScale * window.norm;
    *reinterpret_cast<Sums*>(to) = sums;
  }

  // Adds the taps that lie in `chunk` to component `c` of `samples`. One sum runs on through the
  // chunks, so that a pixel has the same bits however its tile is cut.
  __device__ void filter_across(const FramePlan& plan, int c, const Chunk& chunk,
                                Triple (&samples)[kLinesPerThread]) const {
    const Source& source = plan.sources.components[c];
    const Window window = windows_[kAcross][grid_of(c)][column()];
    const int step = source.step;
    const int first_word = source.offset + window.first * step - chunk.begin;
    const int words_left = chunk.end - chunk.begin - first_word;
    // Most windows lie in one chunk, and need no division.
    const int first_tap = first_word >= 0 ? 0 : divide_up(-first_word, step);
    const int end_tap =
        (window.count - 1) * step < words_left ? window.count : divide_up(words_left, step);

#pragma unroll 4
    for (int tap = first_tap; tap < end_tap; ++tap) {
      const float weight = window.weight(filter(), tap);
#pragma unroll
      for (int i = 0; i < kLinesPerThread; ++i) {
        samples[i].values[c] += weight * lines_[first_line() + i * kTeam][first_word + tap * step];
      }
    }
  }

  Window windows_[2][2][Tuning::kWidth];  // By direction, grid and place.
  alignas(16) float lines_[kLines][Tuning::kChunkWords + 4];
};

}  // namespace cudatensor::resizing
