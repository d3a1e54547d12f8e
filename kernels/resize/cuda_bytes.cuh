#pragma once

#include <algorithm>

#include "kernels/resize/color.hpp"
#include "kernels/resize/cuda_bands.cuh"

namespace cudatensor::resizing {

/// From packed RGB bytes to packed RGB bytes, a pixel needs no colour matrix, no normalising and no
/// canvas, which together cost more than its filter. A thread walks down one word of the image's
/// rows. It filters each of the frame's rows across once, with GatherSampler's arithmetic.
template <class Tuning>
class ByteScaler {
 public:
  static bool suits(const Plan& plan) {
    const Target& target = plan.target;
    const uint64_t alignment = reinterpret_cast<uintptr_t>(target.planes[0]) | target.slot_stride |
                               target.strides[0] | target.size.width;
    return target.dtype == DType::uint8 && target.packing == Packing::interleaved &&
           target.gain[0] == 1 && target.bias[0] == 0 && alignment % kBytes == 0 &&
           target.strides[0] >= 0 && target.strides[0] <= INT32_MAX &&
           std::all_of(plan.frames.begin(), plan.frames.end(), can_read) &&
           patch_size(plan, {Tuning::kWidth, 1}).width <= Tuning::kBandPitch;
  }

  /// The most bytes across and rows down that a tile reads.
  static Size patch_size(const Plan& plan, const Size& tile) {
    const auto samples = [](const AxisMap& axis, int pixels) {
      return static_cast<int>(std::abs(axis.slope) / axis.divisor * (pixels - 1)) + kTaps + 2;
    };
    Size most;
    for (const FramePlan& frame : plan.frames) {
      const int row = samples(frame.grids[0].x, tile.width) * frame.sources.components[0].step;
      most = {std::max(most.width, round_up(row, Piece::kBytes) + Piece::kBytes),
              std::max(most.height, samples(frame.grids[0].y, tile.height))};
    }
    return most;
  }

  __device__ void paint(uint8_t* memory, const Size& band, const Target& target, const Tile& tile,
                        const FramePlan& plan, const Filter& filter, bool has_frame) {
    if (__builtin_expect(!tile.has_picture(), false)) {
      paint_padding(target, tile, has_frame);
      return;
    }
    for_each_place<Tuning::kWidth, Tuning::kThreads, 1>(
        tile, plan, [&](Direction direction, int, int place, const AxisMap& axis, int pixel) {
          taps_[direction].set(direction, place, axis, filter.method, pixel);
        });
    __syncthreads();
    if (threadIdx.x == 0) taps_[kDown].firsts[tile.y.end] = kNever;
    const Bands<Tuning> bands(memory, band, plan, samples_for(tile.y));
    paint_picture(bands, tile.y.begin, plan, paint_padding(target, tile, has_frame));
  }

 private:
  static constexpr int kTaps = Tuning::kTaps;
  static constexpr int kBytes = sizeof(uint32_t);
  static_assert(Tuning::kThreads * kBytes == Tuning::kWidth * 3);
  static_assert(Tuning::kThreads * Piece::kBytes >= Tuning::kBandPitch);

  static constexpr int kNever = INT32_MAX;

  // A thread's place in each of the tile's rows.
  struct Word {
    uint8_t* top;
    int stride;
    uint32_t pad;
    uint32_t shown;  // The bits that are the picture's.

    __device__ void store(int row, uint32_t bytes) const {
      auto* const at = reinterpret_cast<uint32_t*>(row_below(top, row, stride));
      __builtin_assume(__isGlobal(at));
      *at = bytes;
    }
  };

  // Its bytes are at most put in another order, and few of its rows go unused. Only aligned rows
  // can arrive while the threads work, which is the point of several bands.
  static bool can_read(const FramePlan& frame) {
    const auto picks_one = [](const float(&row)[4]) {
      return std::count(row, row + 3, 1.0F) == 1 && std::count(row, row + 4, 0.0F) == 3;
    };
    const AxisMap& down = frame.grids[0].y;
    return (Tuning::kBands == 1 || is_aligned(frame.sources.components[0])) && frame.has_triplets &&
           !frame.transpose && down.slope > 0 &&
           down.slope < Tuning::kSlideBelowRatio * down.divisor &&
           std::all_of(frame.to_rgb.rows, frame.to_rgb.rows + 3, picks_one);
  }

  static __device__ int column_of(int byte) { return (kBytes * threadIdx.x + byte) / 3; }
  static __device__ int channel_of(int byte) { return (kBytes * threadIdx.x + byte) % 3; }

  // Paints the rows in which this thread's word shows nothing, and notes its share of the others.
  static __device__ Word paint_padding(const Target& target, const Tile& tile, bool has_frame) {
    if (tile.x.origin + column_of(0) >= target.size.width) return {};
    Word word{target.planes[0] + blockIdx.z * target.slot_stride +
                  tile.y.origin * target.strides[0] + (3 * tile.x.origin + kBytes * threadIdx.x),
              static_cast<int>(target.strides[0]), 0, ~0U};
    if (__builtin_expect(!tile.has_padding(), true)) return word;
#pragma unroll
    for (int byte = 0; byte < kBytes; ++byte) {
      if (has_frame) word.pad |= to_item<uint8_t>(target.pad[channel_of(byte)]) << 8 * byte;
      if (!tile.has_picture() || !tile.x.shows(column_of(byte))) word.shown ^= 0xffU << 8 * byte;
    }
    const int rows = min(target.size.height - tile.y.origin, tile.y.length);
#pragma unroll 4
    for (int row = 0; row < rows; ++row) {
      if (word.shown == 0 || !tile.y.shows(row)) word.store(row, word.pad);
    }
    return word;
  }

  __device__ Rect samples_for(const Tile::Side& rows) const {
    const auto& samples = taps_[kAcross].samples;
    constexpr int kLast = Tuning::kWidth - 1;
    const int left = min(samples[0][0], samples[0][kLast]);
    const int right = max(samples[kTaps - 1][0], samples[kTaps - 1][kLast]);
    const int top = taps_[kDown].firsts[rows.begin];
    return {left, top, right + 1 - left, taps_[kDown].firsts[rows.end - 1] + kTaps - top};
  }

  __device__ void paint_picture(const Bands<Tuning>& bands, int first_row, const FramePlan& plan,
                                const Word& word) const {
    const Source& source = plan.sources.components[0];
    Reach<kTaps> across[kBytes];
    int offsets[kBytes][kTaps];
#pragma unroll
    for (int byte = 0; byte < kBytes; ++byte) {
      const float* factors = plan.to_rgb.rows[channel_of(byte)];
      const int channel = static_cast<int>(factors[1] + 2 * factors[2]);
      across[byte] = {taps_[kAcross], column_of(byte)};
#pragma unroll
      for (int tap = 0; tap < kTaps; ++tap) {
        offsets[byte][tap] =
            source.offset + channel - bands.skipped() + across[byte].samples[tap] * source.step;
      }
    }

    float kept[kBytes][kTaps] = {};
    int row = first_row;
    int due = taps_[kDown].firsts[row];
    int oldest = due + 1 - kTaps;
    bands.for_each_row(word.shown != 0, [&](const uint8_t* line) {
#pragma unroll
      for (int byte = 0; byte < kBytes; ++byte) {
        push(kept[byte],
             blend_across(across[byte], [&](int tap) { return line[offsets[byte][tap]]; }));
      }
#pragma unroll 1
      while (due == oldest) {
        const uint32_t bytes = blend_down(kept, {taps_[kDown], row});
        word.store(row, (bytes & word.shown) | (word.pad & ~word.shown));
        due = taps_[kDown].firsts[++row];
      }
      ++oldest;
      return due != kNever;
    });
  }

  // Pairs are left scaled down by kSecondScale, which is exact, and saves converting samples.
  template <class Sample>
  static __device__ float blend_across(const Reach<kTaps>& across, const Sample& sample) {
    const auto level = [&](int tap) { return as_subnormal(sample(tap)); };
    if constexpr (kTaps > 2) return across.blend(level);
    return fmaf(across.weights[0] * kFirstScale, level(1) - level(0), level(0) * kFirstScale);
  }

  static __device__ uint32_t blend_down(const float (&kept)[kBytes][kTaps],
                                        const Reach<kTaps>& down) {
    const auto rounded = [&](int byte) {
      const float level = down.blend([&](int tap) { return kept[byte][tap]; });
      return kTaps > 2 ? round_into_low_byte(clamp_level(level))
                       : round_into_low_byte(level, 1 / kSecondScale);
    };
    return __byte_perm(__byte_perm(rounded(0), rounded(1), 0x40),
                       __byte_perm(rounded(2), rounded(3), 0x40), 0x5410);
  }

  Taps<kTaps, Tuning::kWidth> taps_[2];  // By direction.
};

}  // namespace cudatensor::resizing
