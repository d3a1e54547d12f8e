#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/reduce/moments.hpp"

namespace cudatensor::reduce {

inline constexpr int kVectorBytes = 16;

/// Adjacent pixels in registers: whole aligned vectors, or a single pixel.
template <class T, int kPixels, int kChannels>
class Pack {
 public:
  __device__ void load(const T* from) {
#pragma unroll
    for (int i = 0; i < kChannels; ++i) parts_[i] = reinterpret_cast<const Part*>(from)[i];
  }

  __device__ void store(T* to) const {
#pragma unroll
    for (int i = 0; i < kChannels; ++i) reinterpret_cast<Part*>(to)[i] = parts_[i];
  }

  __device__ Value<T> operator()(int pixel, int channel) const {
    const int at = pixel * kChannels + channel;
    if constexpr (std::is_same_v<T, uint8_t> && kPixels > 1) {
      // One instruction, where the compiler would shift and mask.
      const uint32_t word = reinterpret_cast<const uint32_t*>(parts_)[at / 4];
      return __byte_perm(word, 0, 0x4440 + at % 4);
    }
    T items[kPixels];
    memcpy(items, &parts_[at / kPixels], sizeof(Part));
    return items[at % kPixels];
  }

 private:
  using Part = std::conditional_t<kPixels == 1, T, uint4>;

  Part parts_[kChannels];
};

}  // namespace cudatensor::reduce
