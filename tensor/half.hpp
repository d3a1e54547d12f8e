// 16-bit floats for storage. Both round to nearest, ties to even, on the host and on the device.
#pragma once

#include <cstdint>

#include "tensor/portability.hpp"

#ifdef __CUDACC__
#include <cuda_fp16.h>
#endif

namespace cudatensor {

struct Float16 {
  uint16_t bits;

  Float16() = default;

  // The host's conversions select and never branch, so that loops over them vectorise.
  CUDATENSOR_HD explicit Float16(float value) {
#ifdef __CUDA_ARCH__
    bits = __half_as_ushort(__float2half_rn(value));
#else
    const auto word = bit_cast<uint32_t>(value);
    const uint32_t magnitude = word & 0x7fffffffU;
    // At 0.5 a float's last place is 2^-24, so the addition itself rounds to a subnormal half.
    const uint32_t subnormal = bit_cast<uint32_t>(bit_cast<float>(magnitude) + 0.5F) & 0x7ffU;
    const uint32_t normal = (magnitude - kRebias + 0xfffU + ((magnitude >> 13) & 1U)) >> 13;
    const uint32_t finite = magnitude < 0x38800000U ? subnormal : normal;
    const uint32_t beyond = magnitude > 0x7f800000U ? 0x7e00U : 0x7c00U;
    const uint32_t sign = (word >> 16) & 0x8000U;
    bits = static_cast<uint16_t>(sign | (magnitude < 0x47800000U ? finite : beyond));
#endif
  }

  CUDATENSOR_HD operator float() const {
#ifdef __CUDA_ARCH__
    return __half2float(__ushort_as_half(bits));
#else
    const uint32_t magnitude = bits & 0x7fffU;
    const uint32_t rebias = magnitude < 0x7c00U ? kRebias : 2 * kRebias;
    const auto subnormal = bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
    const uint32_t word = magnitude < 0x400U ? subnormal : (magnitude << 13) + rebias;
    return bit_cast<float>(word | (bits & 0x8000U) << 16);
#endif
  }

 private:
  static constexpr uint32_t kRebias = (127U - 15U) << 23;
};

struct BFloat16 {
  uint16_t bits;

  BFloat16() = default;

  CUDATENSOR_HD explicit BFloat16(float value) {
    const auto word = bit_cast<uint32_t>(value);
    const uint32_t rounded = word + 0x7fffU + ((word >> 16) & 1U);
    const bool is_nan = (word & 0x7fffffffU) > 0x7f800000U;
    bits = static_cast<uint16_t>((is_nan ? word | 0x400000U : rounded) >> 16);
  }

  CUDATENSOR_HD operator float() const { return bit_cast<float>(uint32_t{bits} << 16); }
};

}  // namespace cudatensor
