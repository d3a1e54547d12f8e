// Sixteen bytes of a row, loaded as widely as their place allows.
#pragma once

#include <cstdint>

#include "kernels/resize/plan.hpp"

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

}  // namespace cudatensor::resizing
