#pragma once

#include "kernels/resize/cuda_canvas.cuh"
#include "kernels/resize/cuda_taps.cuh"

namespace cudatensor::resizing {

/// Filters that are not widened: each pixel gathers its 2x2 or 4x4 samples straight from memory. A
/// warp's lanes take neighbouring columns, so one load touches few cache lines, and skipped rows
/// are never read. `Triplets` is quicker, and only for frames that have them.
template <class Tuning, bool Triplets>
class GatherSampler {
 public:
  __device__ void paint(const Canvas& canvas, const Tile& tile, const FramePlan& plan,
                        const Filter& filter) {
    int blending_grids = 0;  // A bit for each.
    for_each_place<Tuning::kWidth, Tuning::kThreads, kGrids>(
        tile, plan, [&](Direction direction, int grid, int place, const AxisMap& axis, int pixel) {
          if (taps_[direction][grid].set(direction, place, axis, filter.method, pixel))
            blending_grids |= 1 << grid;
        });
    // With `nearest`, or where pixels fall on samples, as at a frame's own size, one sample is all.
    const bool blends = __syncthreads_or(blending_grids);
    // At an odd ratio that holds for luma, while pixels still fall between the chroma samples.
    const bool copies_luma = kGrids == 2 && kTaps == 2 && !__syncthreads_or(blending_grids & 1);

    const Tile::Side columns = tile.columns(plan);
    const int log2_columns = __ffs(columns.length) - 1;
    const Seat seat{int(threadIdx.x & (columns.length - 1)), threadIdx.x >> log2_columns,
                    unsigned{Tuning::kThreads} >> log2_columns, tile.rows(plan)};
    if (!columns.shows(seat.column)) return;
    const AxisMap& down = plan.grids[0].y;
    const auto paint_from = [&](auto word) {
      using Word = decltype(word);
      if (!blends) return gather<Word, 1, Tuning::kCopiedRows>(canvas, plan, seat);
      if (fabs(down.slope) < Tuning::kSlideBelowRatio * down.divisor)
        return slide<Word>(canvas, plan, seat);
      // Down first is quicker, but triplets must round as in a ByteScaler, in whatever batch.
      if constexpr (kTaps == 2 && sizeof(Word) == 1) {
        if (Triplets || __builtin_expect(plan.has_triplets, false))
          return gather<Word, kTaps, Tuning::kBlendedRows, kAcross>(canvas, plan, seat);
        if (copies_luma)
          return gather<Word, kTaps, Tuning::kCopiedRows, kDown, true>(canvas, plan, seat);
      }
      gather<Word, kTaps, Tuning::kBlendedRows>(canvas, plan, seat);
    };
    if constexpr (Triplets) {
      paint_from(uint8_t{});
    } else {
      visit_word_type(plan.sources, paint_from);
    }
  }

 private:
  static constexpr int kTaps = Tuning::kTaps;
  static constexpr int kGrids = Triplets ? 1 : 2;
  using SideTaps = Taps<kTaps, Tuning::kWidth>;

  // A team of threads takes each column.
  struct Seat {
    int column;
    unsigned member;
    unsigned team_size;
    Tile::Side rows;
  };

  // The members take groups of `Rows` pixels by turns, while the L2 fetches for their next groups.
  template <class Word, int N, int Rows, Direction First = kDown, bool CopiesLuma = false>
  __device__ void gather(const Canvas& canvas, const FramePlan& plan, const Seat& seat) const {
    const Strip<Word, Triplets, N> strip(plan, taps_[kAcross], seat.column);
    // Neighbouring lanes ask for different rows, so that one request of a warp covers a group.
    const auto prefetch = [&](unsigned group) {
      if (group * Rows >= seat.rows.end) return;
      const int tap = N == 1 ? SideTaps::kCentral : threadIdx.x / Rows % N;
#pragma unroll
      for (int grid = 0; grid < kGrids; ++grid)
        strip.prefetch(grid, taps_[kDown][grid].samples[tap][group * Rows + threadIdx.x % Rows]);
    };
    const unsigned first_group = unsigned(seat.rows.begin) / Rows + seat.member;
    constexpr int kAhead = N == 1 ? Tuning::kCopiedAhead : Tuning::kBlendedAhead;
#pragma unroll
    for (int i = 0; i < kAhead; ++i) prefetch(first_group + i * seat.team_size);

    const Canvas::Brush brush(canvas, plan, seat.column);
#pragma unroll 1
    for (unsigned group = first_group; group * Rows < seat.rows.end; group += seat.team_size) {
      if constexpr (kAhead > 0) prefetch(group + kAhead * seat.team_size);
      Reach<N> downs[kGrids][Rows];
#pragma unroll
      for (int i = 0; i < kGrids * Rows; ++i) {
        downs[i / Rows][i % Rows] = {taps_[kDown][i / Rows], int(group * Rows + i % Rows)};
      }
      Triple samples[Rows];
#pragma unroll
      for (int c = 0; c < 3; ++c) {
#pragma unroll
        for (int i = 0; i < Rows; ++i) {
          const Reach<N>& down = downs[strip.grid_for(c)][i];
          const Reach<N>& across = strip.across(c);
          const auto at = [&](int x, int y) { return strip.sample(c, x, down.samples[y]); };
          if (CopiesLuma && c == 0) {
            samples[i].values[c] = at(0, 0);
          } else if constexpr (First == kAcross) {
            samples[i].values[c] =
                down.blend([&](int y) { return across.blend([&](int x) { return at(x, y); }); });
          } else {
            samples[i].values[c] =
                across.blend([&](int x) { return down.blend([&](int y) { return at(x, y); }); });
          }
        }
      }
      brush.paint<1>(group * Rows, samples);
    }
  }

  // For pixels that share rows of samples with their neighbours. Each member takes a run of them,
  // in the order of those rows. It filters each row across once, and keeps the last few.
  template <class Word>
  __device__ void slide(const Canvas& canvas, const FramePlan& plan, const Seat& seat) const {
    const int run = seat.rows.length >> (__ffs(seat.team_size) - 1);
    const int begin = max(int(seat.member) * run, seat.rows.begin);
    const int end = min(int(seat.member + 1) * run, seat.rows.end);
    if (begin >= end) return;
    const int step = plan.grids[0].y.slope > 0 ? 1 : -1;
    const int first = step > 0 ? begin : end - 1;
    const int last = step > 0 ? end - 1 : begin;

    const Strip<Word, Triplets, kTaps> strip(plan, taps_[kAcross], seat.column);
    AxisMap axes[kGrids];
    int next_rows[kGrids];
#pragma unroll
    for (int grid = 0; grid < kGrids; ++grid) {
      const SideTaps& taps = taps_[kDown][grid];
      axes[grid] = plan.grids[grid].y;
      next_rows[grid] = taps.firsts[first];
      const int last_row = taps.samples[kTaps - 1][last];
#pragma unroll 1
      for (int row = taps.samples[0][first] + threadIdx.x % Tuning::kRowsPerPrefetch;
           row <= last_row; row += Tuning::kRowsPerPrefetch) {
        strip.prefetch(grid, row);
      }
    }

    const Canvas::Brush brush(canvas, plan, seat.column);
    float kept[3][kTaps] = {};
#pragma unroll 1
    for (int place = first; place != last + step; place += step) {
#pragma unroll
      for (int grid = 0; grid < kGrids; ++grid) {
        const int end_row = taps_[kDown][grid].firsts[place] + kTaps;
#pragma unroll 1
        for (; next_rows[grid] < end_row; ++next_rows[grid]) {
          const int row = max(min(next_rows[grid], axes[grid].last), axes[grid].first);
#pragma unroll
          for (int c = 0; c < 3; ++c) {
            if (strip.grid_for(c) != grid) continue;
            push(kept[c], strip.across(c).blend([&](int x) { return strip.sample(c, x, row); }));
          }
        }
      }
      Triple samples[1];
#pragma unroll
      for (int c = 0; c < 3; ++c) {
        const Reach<kTaps> down(taps_[kDown][strip.grid_for(c)], place);
        samples[0].values[c] = down.blend([&](int y) { return kept[c][y]; });
      }
      brush.paint<1>(place, samples);
    }
  }

  SideTaps taps_[2][kGrids];  // By direction and grid.
};

}  // namespace cudatensor::resizing
