// Sixteen bytes of a row, loaded as widely as their place allows.
#pragma once

#include <cstdint>

#include "kernels/resize/cuda_tile.cuh"

namespace cudatensor::resizing {

struct Piece {
  static constexpr int kParts = 4;
  static constexpr int kBytes = kParts * sizeof(uint32_t);

  uint32_t parts[kParts];

  static __device__ Piece aligned(const uint8_t* at) {
    return bit_cast<Piece>(__ldg(reinterpret_cast<const uint4*>(at)));
  }

  /// At any address, but it also reads up to kSpill bytes on either side.
  static constexpr int kSpill = sizeof(uint32_t);
  static __device__ Piece shifted(const uint8_t* at) {
    const auto address = reinterpret_cast<uintptr_t>(at);
    const auto* first = reinterpret_cast<const uint32_t*>(address & ~uintptr_t{kSpill - 1});
    uint32_t loaded[kParts + 1];
#pragma unroll
    for (int i = 0; i <= kParts; ++i) loaded[i] = __ldg(first + i);
    Piece piece;
#pragma unroll
    for (int i = 0; i < kParts; ++i) {
      piece.parts[i] = __funnelshift_r(loaded[i], loaded[i + 1], 8 * address);
    }
    return piece;
  }

  /// Reads no more than `count` bytes.
  static __device__ Piece bytewise(const uint8_t* at, int count) {
    Piece piece{};
#pragma unroll
    for (int i = 0; i < kBytes; ++i) {
      if (i < count) piece.parts[i / 4] |= uint32_t{__ldg(at + i)} << 8 * (i % 4);
    }
    return piece;
  }

  template <class Word>
  __device__ Word word(int i) const {
    constexpr int kPerPart = sizeof(uint32_t) / sizeof(Word);
    const uint32_t part = parts[i / kPerPart];
    if constexpr (sizeof(Word) == 1) return __byte_perm(part, 0, 0x4440 + i % kPerPart);
    return part >> 8 * sizeof(Word) * (i % kPerPart);
  }
};

inline __host__ __device__ bool is_aligned(const Source& source) {
  return (reinterpret_cast<uintptr_t>(source.plane) | source.stride) % Piece::kBytes == 0;
}

enum class Load { aligned, shifted, bytewise };

/// For the pieces that start `byte` into some rows, above and below which the plane has more. A
/// load may stray into a neighbouring row, but not out of the plane.
inline __device__ Load widest_load(const Source& source, int byte, int rows_above, int rows_below) {
  const int64_t room = int64_t{rows_below} * source.stride + source.row_bytes - byte;
  const int64_t room_before = int64_t{rows_above} * source.stride + byte;
  if (is_aligned(source) && room >= Piece::kBytes) return Load::aligned;
  const bool has_room = room >= Piece::kBytes + Piece::kSpill && room_before >= Piece::kSpill;
  return has_room ? Load::shifted : Load::bytewise;
}

/// Loads the pieces of a rectangle of an 8-bit plane that has `Step` bytes for each sample.
/// `IsWhole` promises that its rows are aligned, and end where a piece does.
template <int Step, bool IsWhole>
class SampleLoader {
 public:
  using Sixteen = Piece[Step];  ///< Samples of each component.

  /// `left` is a multiple of 16, and the picture reaches down to `last_row`.
  __device__ SampleLoader(const Source& source, int left, int right, int top, int bottom,
                          int last_row)
      : source_(source),
        first_byte_(left * Step),
        last_byte_(right * Step & -Piece::kBytes),
        bottom_(bottom),
        load_(std::max(widest_load(source, first_byte_, top, last_row - top),
                       widest_load(source, last_byte_, bottom, last_row - bottom))) {}

  /// For a warp: asks the L2 for 16 rows.
  __device__ void prefetch(int first_row) const {
    constexpr int kHalfLine = 64;
    const int y = first_row + threadIdx.x % 32 / 2;
    if (y > bottom_) return;
#pragma unroll 1
    for (int byte = (first_byte_ & -kHalfLine) + threadIdx.x % 2 * kHalfLine; byte <= last_byte_;
         byte += 2 * kHalfLine) {
      asm volatile(
          "prefetch.global.L2 [%0];" ::"l"(row_below(source_.plane + byte, y, source_.stride)));
    }
  }

  /// From each `Across`th sample, starting `x` into the rectangle, in rows `y` and `y + Down`.
  /// Pieces outside the rectangle are left as they are.
  template <int Across, int Down, int N>
  __device__ void load(int x, int y, Sixteen (&pieces)[N][2]) const {
    const int first = first_byte_ + x * Step;
    const auto load_each = [&](const auto& load_one) {
#pragma unroll
      for (int r = 0; r < 2; ++r) {
        const uint8_t* const start = row_below(source_.plane + first, y + r * Down, source_.stride);
        const int room = y + r * Down <= bottom_ ? last_byte_ - first : -1;
#pragma unroll
        for (int i = 0; i < N * Step; ++i) {
          const int byte = i / Step * Across * Step + i % Step * Piece::kBytes;
          if (byte <= room)
            pieces[i / Step][r][i % Step] =
                load_one(start + byte, source_.row_bytes - first - byte);
        }
      }
    };
    if (IsWhole || load_ == Load::aligned) {
      load_each([](const uint8_t* at, int) { return Piece::aligned(at); });
    } else if (load_ == Load::shifted) {
      load_each([](const uint8_t* at, int) { return Piece::shifted(at); });
    } else {
      load_each(at_corner);
    }
  }

  /// Samples 4i to 4i + 3 of this component, or of the `other` one in its plane.
  __device__ uint32_t four_of(const Sixteen& pieces, int i, int other) const {
    static_assert(Step <= 2);
    if constexpr (Step == 1) {
      return pieces[0].parts[i];
    } else {
      const uint32_t* const parts = &pieces[i / 2].parts[i % 2 * 2];
      return __byte_perm(parts[0], parts[1], 0x6420 + 0x1111 * (source_.offset ^ other));
    }
  }

 private:
  static __device__ __noinline__ Piece at_corner(const uint8_t* at, int count) {
    return Piece::bytewise(at, count);
  }

  const Source source_;
  const int first_byte_;
  const int last_byte_;  // Where the last piece starts.
  const int bottom_;
  const Load load_;
};

}  // namespace cudatensor::resizing
