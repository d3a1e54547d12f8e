// A warp's matrix products on the tensor cores, from Ampere on. Each lane holds a part of each
// matrix. With g = lane / 4 and t = lane % 4, those are the parts that PTX's mma lays down.
#pragma once

#include <cuda_fp16.h>

#include <cstdint>

#include "tensor/portability.hpp"

namespace cudatensor::resizing {

inline constexpr int kMinProductArchitecture = 80;

/// Of 16 x 8: columns 2t and 2t + 1 of row g, and then of row g + 8.
template <class T>
struct Sums {
  T items[4];
};

/// Adds the product of 16 x 32 signed bytes and 32 x 8 unsigned ones. Each word has four of the 32.
/// `a` has those of rows g and g + 8 that meet `b0`, and then those that meet `b1`, of column g.
inline __device__ void add_product(Sums<int32_t>& sums, const uint4& a, uint32_t b0, uint32_t b1) {
#if __CUDA_ARCH__ >= 800
  auto& [s0, s1, s2, s3] = sums.items;
  asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.u8.s32"
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(s0), "+r"(s1), "+r"(s2), "+r"(s3)
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
#endif
}

/// 2N floats, each as the sum of two halves, which together have 22 bits.
template <int N>
struct alignas(16) Halves {
  uint32_t high[N];
  uint32_t low[N];

  static __device__ Halves of(const float (&values)[2 * N]) {
    Halves halves;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const __half2 rounded = __floats2half2_rn(values[2 * i], values[2 * i + 1]);
      const __half2 rest = __floats2half2_rn(values[2 * i] - __low2float(rounded),
                                             values[2 * i + 1] - __high2float(rounded));
      halves.high[i] = reinterpret_cast<const uint32_t&>(rounded);
      halves.low[i] = reinterpret_cast<const uint32_t&>(rest);
    }
    return halves;
  }
};

/// Adds the product of 16 x 16 and 16 x 8 floats. `a` is laid out as two Sums side by side, and `b`
/// has rows 2t, 2t + 1, 2t + 8 and 2t + 9 of column g.
inline __device__ void add_product(Sums<float>& sums, const Halves<4>& a, const Halves<2>& b) {
#if __CUDA_ARCH__ >= 800
  // The tensor cores round toward zero, so they get the small terms first, and no running sum.
  float own[4] = {};
  const auto add = [&](const uint32_t(&x)[4], const uint32_t(&y)[2]) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(own[0]), "+f"(own[1]), "+f"(own[2]), "+f"(own[3])
        : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[0]), "r"(y[1]));
  };
  add(a.low, b.high);
  add(a.high, b.low);
  add(a.high, b.high);
#pragma unroll
  for (int i = 0; i < 4; ++i) sums.items[i] += own[i];
#endif
}

}  // namespace cudatensor::resizing
