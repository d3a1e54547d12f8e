// Antialiased filters of 8-bit pictures, as two matrix products on the tensor cores. A warp makes a
// patch of 16 x 16 pixels. It multiplies 16 rows of samples at a time, as they lie in memory, by
// the columns' weights in integers, and the result, which stays in its registers, by the rows'
// weights.
#pragma once

#include <array>

#include "kernels/resize/cuda_canvas.cuh"
#include "kernels/resize/cuda_mma.cuh"
#include "kernels/resize/cuda_pieces.cuh"
#include "kernels/resize/sampling.hpp"
#include "kernels/warp.cuh"

namespace cudatensor::resizing {

inline constexpr int kPatchSide = 16;

/// The weights that a patch's columns give to a stretch of 64 samples, of which a lane loads 16.
/// Each is a fixed-point number of three signed bytes.
struct StretchWeights {
  static constexpr int kLaneSamples = 16;
  static constexpr int kSamples = 4 * kLaneSamples;
  static constexpr int kDigits = 3;
  static constexpr int32_t kOne = 1 << 22;

  uint4 parts[2][kDigits][kWarpSize];  // For the first and the last 8 of each lane's samples.

  __device__ void set(unsigned column, unsigned sample, float weight) {
    // A bias of 128 for each byte takes care of the carries.
    constexpr uint32_t kSigns = 0x808080;
    const uint32_t digits = (__float2int_rn(weight * kOne) + kSigns) ^ kSigns;
    const unsigned lane = column % 8 * 4 + sample / kLaneSamples;
    const unsigned byte = sample / 4 % 2 * 8 + column / 8 * 4 + sample % 4;
#pragma unroll
    for (int digit = 0; digit < kDigits; ++digit)
      reinterpret_cast<uint8_t*>(&parts[sample / 8 % 2][digit][lane])[byte] = digits >> 8 * digit;
  }
};

/// The weights that a pixel gives to four rows, starting at a multiple of four.
using QuadWeights = Halves<2>;

/// The room that a frame's weights take in shared memory.
struct WeightTables {
  /// For each grid. The second is 0 if the first grid serves all components.
  struct Counts {
    int counts[2];

    CUDATENSOR_HD int total() const { return counts[0] + counts[1]; }
    CUDATENSOR_HD int first_of(int grid) const { return grid * counts[1] > 0 ? counts[0] : 0; }
    CUDATENSOR_HD int of(int grid) const { return grid * counts[1] > 0 ? counts[1] : counts[0]; }
  };

  Counts stretches;  ///< That a patch may read.
  Counts quads;      ///< That a pixel may read.

  static CUDATENSOR_HD float ratio_of(const AxisMap& axis) {
    return fabsf(static_cast<float>(axis.slope)) / static_cast<float>(axis.divisor);
  }

  CUDATENSOR_HD WeightTables(const FramePlan& plan, Method method) {
    const auto samples = [&](const AxisMap& axis, int pixels) {
      const float taps = (method == Method::bicubic ? 4 : 2) * fmaxf(ratio_of(axis), 1);
      return static_cast<int>(fmaf(pixels - 1, ratio_of(axis), taps) + 1.01F);
    };
    const auto across = [&](const AxisMap& axis) {
      return divide_up(samples(axis, kPatchSide) + StretchWeights::kLaneSamples - 1,
                       StretchWeights::kSamples);
    };
    const auto down = [&](const AxisMap& axis) { return divide_up(samples(axis, 1) + 3, 4); };
    const auto& [first, second] = plan.grids;
    stretches = {across(first.x), second.x.divisor == first.x.divisor ? 0 : across(second.x)};
    quads = {down(first.y), second.y.divisor == first.y.divisor ? 0 : down(second.y)};
  }

  CUDATENSOR_HD int stretch_bytes(int side) const {
    return side / kPatchSide * stretches.total() * sizeof(StretchWeights);
  }
  int bytes(int side) const {
    return stretch_bytes(side) + side * quads.total() * sizeof(QuadWeights);
  }
};

/// Each warp takes one of a tile's patches. Of a lone patch, each takes a plane.
template <class Tuning, Method kMethod>
class ProductSampler {
 public:
  __device__ void paint(const Canvas& canvas, const Tile& tile, const FramePlan& plan,
                        const Filter&) {
    const WeightTables tables(plan, kMethod);
    const int stretch_bytes = tables.stretch_bytes(Tuning::kWidth);
    auto* const stretches = reinterpret_cast<StretchWeights*>(canvas.end());
    auto* const quads = reinterpret_cast<QuadWeights*>(canvas.end() + stretch_bytes);
#pragma unroll 2
    for (int i = threadIdx.x; i < stretch_bytes / sizeof(uint4); i += Tuning::kThreads)
      reinterpret_cast<uint4*>(stretches)[i] = {};
    if (threadIdx.x == 0) no_weights_ = {};
    for_each_place<Tuning::kWidth, Tuning::kThreads, 2>(
        tile, plan, [&](Direction direction, int grid, int place, const AxisMap& axis, int pixel) {
          windows_[direction][grid][place] = window_at(axis, filter(), pixel);
        });
    __syncthreads();
#pragma unroll
    for (int grid = 0; grid < 2; ++grid) {
      if (tables.stretches.counts[grid] > 0) fill(stretches, tables.stretches, grid);
      if (tables.quads.counts[grid] > 0) fill(quads, tables.quads, grid);
    }
    __syncthreads();

    const unsigned warp = threadIdx.x / kWarpSize;
    const int left = warp % kPatchesAcross * kPatchSide;
    const int top = warp % kPatches / kPatchesAcross * kPatchSide;
    const auto is_shown = [](const Tile::Side& side, int from) {
      return from < side.end && from + kPatchSide > side.begin;
    };
    if (!is_shown(tile.columns(plan), left) || !is_shown(tile.rows(plan), top)) return;
    const auto patch_of = [&](int c) {
      const int grid = grid_of(c);
      const int first = left / kPatchSide * tables.stretches.total();
      return Patch{c,
                   left,
                   top,
                   &stretches[first + tables.stretches.first_of(grid)],
                   &quads[Tuning::kWidth * tables.quads.first_of(grid)],
                   tables.quads.of(grid)};
    };

    const int lone_planes = plan.sources.components[1].step == 1 ? 3 : 1;
    Triple samples[kLanePixels] = {};
    if constexpr (kPatches == 1) {
      __shared__ Levels found[3][kWarpSize];
      const auto keep = [&](int c, const Levels& levels) { found[c][lane_id()] = levels; };
      if (warp < lone_planes) {
        filter_patch<1>(plan, patch_of(warp), keep);
      } else if (warp == 1) {
        filter_patch<2>(plan, patch_of(1), keep);
      }
      __syncthreads();
      if (warp > 0) return;
#pragma unroll
      for (int c = 2; c >= 0; --c) prepend(found[c][lane_id()], samples);
    } else {
      // A shared plane comes first, when no registers are taken by results.
      const auto keep = [&](int /*c*/, const Levels& levels) { prepend(levels, samples); };
      if (lone_planes == 1) filter_patch<2>(plan, patch_of(1), keep);
#pragma unroll 1
      for (int c = lone_planes - 1; c >= 0; --c) filter_patch<1>(plan, patch_of(c), keep);
    }
    Canvas::Brush(canvas, plan, left + group()).paint(samples, [&](int i) {
      return int2{i / 2 % 2 * 8, top + row_of(i)};
    });
  }

 private:
  static constexpr int kPatchesAcross = Tuning::kWidth / kPatchSide;
  static constexpr int kPatches = kPatchesAcross * kPatchesAcross;
  static constexpr int kLanePixels = kPatchSide * kPatchSide / kWarpSize;
  static constexpr int kTeam =
      Tuning::kThreads / Tuning::kWidth;  // For a column's or row's weights.
  static constexpr int kRowsAtOnce = 16;
  static constexpr int kMiddle = 128;  // Sums of levels about the middle lose less to rounding.

  template <int N>
  using Loader = SampleLoader<N, Tuning::kHasWholePieces>;
  using Digits = Sums<int32_t>[StretchWeights::kDigits];
  using Levels = std::array<float, kLanePixels>;

  // Of one plane.
  struct Patch {
    int component;  // The first.
    int left;
    int top;
    const StretchWeights* stretches;
    const QuadWeights* quads;  // For all of the tile's rows.
    int quads_of_a_row;
  };

  // Where a lane is among the weights of one row of pixels. It may be before or past them.
  struct Quads {
    const QuadWeights* next;
    int place;
  };

  struct Span {
    int first;
    int last;
  };

  static __device__ Filter filter() { return {kMethod, true}; }
  static __device__ int group() { return lane_id() / 4; }
  static __device__ int member() { return lane_id() % 4; }
  static __device__ int row_of(int pixel) { return pixel / 4 * 8 + 2 * member() + pixel % 2; }

  // Moves the other components back, so that a loop over them needs no index into registers.
  static __device__ void prepend(const Levels& levels, Triple (&samples)[kLanePixels]) {
#pragma unroll
    for (int i = 0; i < kLanePixels; ++i) samples[i] = {levels[i], samples[i][0], samples[i][1]};
  }

  // The samples that a side of a patch reads, from `place` on.
  __device__ Span span_of(Direction direction, int grid, int place) const {
    const Window& a = windows_[direction][grid][place];
    const Window& b = windows_[direction][grid][place + kPatchSide - 1];
    return {min(a.first, b.first) & (direction == kAcross ? -StretchWeights::kLaneSamples : -4),
            max(a.first + a.count, b.first + b.count) - 1};
  }

  __device__ void fill(StretchWeights* table, const WeightTables::Counts& stretches,
                       int grid) const {
    const unsigned column = threadIdx.x / kTeam;
    const unsigned patch = column / kPatchSide;
    StretchWeights* const own = &table[patch * stretches.total() + stretches.first_of(grid)];
    const Window window = windows_[kAcross][grid][column];
    const int skipped = window.first - span_of(kAcross, grid, patch * kPatchSide).first;
#pragma unroll 1
    for (int tap = threadIdx.x % kTeam; tap < window.count; tap += kTeam) {
      const unsigned sample = skipped + tap;
      own[sample / StretchWeights::kSamples].set(column % kPatchSide,
                                                 sample % StretchWeights::kSamples,
                                                 window.weight(filter(), tap) * window.norm);
    }
  }

  __device__ void fill(QuadWeights* table, const WeightTables::Counts& quads, int grid) const {
    const unsigned row = threadIdx.x / kTeam;
    QuadWeights* const own =
        &table[Tuning::kWidth * quads.first_of(grid) + row * quads.counts[grid]];
    const Window window = windows_[kDown][grid][row];
    const auto weight = [&](int tap) {
      return window.weight(filter(), tap) * (static_cast<unsigned>(tap) < window.count);
    };
#pragma unroll 1
    for (int quad = threadIdx.x % kTeam; quad < quads.counts[grid]; quad += kTeam) {
      const int tap = 4 * quad - (window.first & 3);
      own[quad] = QuadWeights::of({weight(tap), weight(tap + 1), weight(tap + 2), weight(tap + 3)});
    }
  }

  // Calls `keep` with each of the plane's N components and its levels, the last one first.
  template <int N, class Keep>
  __device__ void filter_patch(const FramePlan& plan, const Patch& patch, const Keep& keep) const {
    const int grid = grid_of(patch.component);
    const Span across = span_of(kAcross, grid, patch.left);
    const Span down = span_of(kDown, grid, patch.top);
    const Window* const rows = &windows_[kDown][grid][patch.top];
    const Loader<N> loader(plan.sources.components[patch.component], across.first, across.last,
                           down.first, down.last, plan.grids[grid].y.last);
    const int stretches = (across.last - across.first) / StretchWeights::kSamples + 1;
    Piece pieces[Tuning::kMaxStretches / N][2][N] = {};
    // In this order of the rows, each lane's part of the second product is one quad.
    const auto load = [&](int row) {
      loader.template load<StretchWeights::kSamples, 2>(
          member() * StretchWeights::kLaneSamples, row + group() / 2 * 4 + group() % 2, pieces);
    };
    load(down.first);
#pragma unroll 1
    for (int i = 1; i < Tuning::kAhead; ++i) loader.prefetch(down.first + i * kRowsAtOnce);

    const auto quads_of = [&](int row) {
      const int first = (down.first >> 2) + member() - (rows[row].first >> 2);
      return Quads{patch.quads + (patch.top + row) * patch.quads_of_a_row + first, first};
    };
    Quads quads[2] = {quads_of(group()), quads_of(8 + group())};

    Sums<float> sums[N][2] = {};
#pragma unroll 1
    for (int row = down.first; row <= down.last; row += kRowsAtOnce) {
#pragma unroll
      for (int c = 0; c < N; ++c) {
        Digits digits[2] = {};
#pragma unroll
        for (int s = 0; s < std::size(pieces); ++s) {
          if (s > 0 && s >= stretches) break;
          filter_across(loader, pieces[s], c, patch.stretches[s], digits);
        }
        if (c == N - 1) load(row + kRowsAtOnce);
        const Halves<4> lines = lines_of(digits);
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          const bool is_inside = static_cast<unsigned>(quads[half].place) < patch.quads_of_a_row;
          add_product(sums[c][half], lines,
                      QuadWeights(*(is_inside ? quads[half].next : &no_weights_)));
        }
      }
      if constexpr (Tuning::kAhead > 0) loader.prefetch(row + Tuning::kAhead * kRowsAtOnce);
#pragma unroll
      for (Quads& own : quads) own = {own.next + kRowsAtOnce / 4, own.place + kRowsAtOnce / 4};
    }
#pragma unroll
    for (int c = N - 1; c >= 0; --c) {
      Levels levels;
#pragma unroll
      for (int i = 0; i < kLanePixels; ++i)
        levels[i] = fmaf(sums[c][i / 4].items[i % 4], rows[row_of(i)].norm, kMiddle);
      keep(patch.component + c, levels);
    }
  }

  template <int N>
  static __device__ void filter_across(const Loader<N>& loader, const Piece (&rows)[2][N],
                                       int component, const StretchWeights& weights,
                                       Digits (&digits)[2]) {
#pragma unroll
    for (int i = 0; i < 2 * StretchWeights::kDigits; ++i) {
      const int half = i / StretchWeights::kDigits;
      const int digit = i % StretchWeights::kDigits;
      const uint4 own = weights.parts[half][digit][lane_id()];
#pragma unroll
      for (int r = 0; r < 2; ++r) {
        add_product(digits[r][digit], own, loader.four_of(rows[r], 2 * half, component),
                    loader.four_of(rows[r], 2 * half + 1, component));
      }
    }
  }

  static __device__ Halves<4> lines_of(const Digits (&digits)[2]) {
    float levels[8];
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const auto digit = [&](int d) { return digits[i / 4][d].items[i % 4]; };
      const int32_t sum = (digit(2) * 256 + digit(1)) * 256 + digit(0);
      levels[i] = fmaf(static_cast<float>(sum), 1.0F / StretchWeights::kOne, -kMiddle);
    }
    return Halves<4>::of(levels);
  }

  QuadWeights no_weights_;
  Window windows_[2][2][Tuning::kWidth];  // By direction, grid and place.
};

}  // namespace cudatensor::resizing
