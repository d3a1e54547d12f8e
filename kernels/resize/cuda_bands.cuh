#pragma once

#include <cuda_pipeline_primitives.h>

#include "kernels/resize/cuda_pieces.cuh"
#include "kernels/resize/cuda_taps.cuh"

namespace cudatensor::resizing {

/// Brings the triplets that a tile reads through shared memory: all in one band of rows, or in many
/// of the Tuning's size, of which the next is on its way while the block works on one. Rows past
/// the picture's edge repeat it.
template <class Tuning>
class Bands {
 public:
  /// `size` is a band's, in bytes across and rows down, and `memory` holds Tuning::kBands of them.
  /// `samples` lies in the picture, but for its rows. The first band is on its way after this.
  __device__ Bands(uint8_t* memory, const Size& size, const FramePlan& plan, const Rect& samples)
      : memory_(memory),
        size_(kIsOne ? size : Size{Tuning::kBandPitch, Tuning::kBandRows}),
        plan_(plan),
        first_row_(samples.y),
        rows_(samples.height) {
    const Source& source = plan.sources.components[0];
    skipped_ = (source.offset + samples.x * source.step) & -Piece::kBytes;
    const unsigned row_bytes =
        source.offset + (samples.x + samples.width - 1) * source.step + 3 - skipped_;
    // The threads stand in lines, each as long as a row has pieces.
    const unsigned pieces = divide_up<unsigned>(row_bytes, Piece::kBytes);
    lines_ = Tuning::kThreads / pieces;
    line_ = threadIdx.x < lines_ * pieces ? threadIdx.x / pieces : size_.height;
    byte_ = threadIdx.x % pieces * Piece::kBytes;
    const AxisMap& axis = plan.grids[0].y;
    load_ = widest_load(source, skipped_ + byte_, clamp_to(axis, first_row_),
                        axis.last - clamp_to(axis, first_row_ + rows_ - 1));
    request(0);
  }

  /// The bytes at the start of each of the frame's rows that are left out.
  __device__ int skipped() const { return skipped_; }

  /// The whole block must call this. Threads that `take_part` get `visit(bytes)` for each row,
  /// which returns whether there are more. The rest of a band may follow, and is of no use.
  template <class Visit>
  __device__ void for_each_row(bool take_part, const Visit& visit) const {
    if constexpr (kIsOne) {
      await_band();
      if (!take_part) return;
      bool has_more = true;
#pragma unroll Tuning::kUnrolledRows
      for (const uint8_t* row = memory_; has_more; row += size_.width) has_more = visit(row);
    } else {
#pragma unroll 1
      for (int band = 0; rows_in(band) > 0; ++band) {
        await_band();
        request(band + 1);
        if (!take_part) continue;
#pragma unroll
        for (int row = 0; row < Tuning::kBandRows; ++row) visit(start_of(band) + row * size_.width);
      }
    }
  }

 private:
  static constexpr bool kIsOne = Tuning::kBands == 1;
  static constexpr int kInFlight = kIsOne ? 4 : 1;  // Of rows that are not aligned.

  static __device__ void await_band() {
    __pipeline_wait_prior(0);
    __syncthreads();
  }

  __device__ int rows_in(int band) const { return min(rows_ - band * size_.height, size_.height); }

  __device__ uint8_t* start_of(unsigned band) const {
    return memory_ + band % Tuning::kBands * size_.height * size_.width;
  }

  __device__ void request(int band) const {
    const Source source = plan_.sources.components[0];
    const AxisMap axis = plan_.grids[0].y;
    const uint8_t* const top = source.plane + skipped_ + byte_;
    const int rows = rows_in(band);
    const auto from = [&](int row) {
      return row_below(top, clamp_to(axis, first_row_ + band * size_.height + row), source.stride);
    };
    const auto to = [&](int row) {
      return reinterpret_cast<uint4*>(start_of(band) + row * size_.width + byte_);
    };
    switch (load_) {
      case Load::aligned:
#pragma unroll 4
        for (int row = line_; row < rows; row += lines_)
          __pipeline_memcpy_async(to(row), from(row), Piece::kBytes);
        break;
      case Load::shifted:
#pragma unroll 1
        for (int first = line_; first < rows; first += kInFlight * lines_) {
          const auto row = [&](int i) { return min(first + i * lines_, rows - 1); };
          Piece pieces[kInFlight];
#pragma unroll
          for (int i = 0; i < kInFlight; ++i) pieces[i] = Piece::shifted(from(row(i)));
#pragma unroll
          for (int i = 0; i < kInFlight; ++i) {
            if (first + i * lines_ < rows) *to(row(i)) = bit_cast<uint4>(pieces[i]);
          }
        }
        break;
      case Load::bytewise:
#pragma unroll 1
        for (int row = line_; row < rows; row += lines_)
          *to(row) =
              bit_cast<uint4>(Piece::bytewise(from(row), source.row_bytes - skipped_ - byte_));
    }
    __pipeline_commit();
  }

  uint8_t* memory_;
  Size size_;
  const FramePlan& plan_;
  int first_row_;
  int rows_;
  int skipped_;
  int lines_;
  int line_;  // Past the band for a thread that is left over.
  int byte_;
  Load load_;
};

}  // namespace cudatensor::resizing
