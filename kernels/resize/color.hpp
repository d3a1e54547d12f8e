// From filtered samples to output items. Both backends use this arithmetic.
#pragma once

#include <cmath>
#include <type_traits>

#include "kernels/resize/plan.hpp"

namespace cudatensor::resizing {

struct Triple {
  float values[3];

  CUDATENSOR_HD float operator[](int i) const { return values[i]; }
};

CUDATENSOR_HD float mix(float a, float b, float weight) { return a + weight * (b - a); }

CUDATENSOR_HD float clamp_level(float value) {
#ifdef __CUDA_ARCH__
  // Floats from 0 up are ordered as their bits are, and integers clamp in one instruction.
  return __int_as_float(__vimin_s32_relu(__float_as_int(value), __float_as_int(255)));
#else
  return std::min(std::max(value, 0.0F), 255.0F);
#endif
}

/// One row of the matrix, from 0 to 255.
CUDATENSOR_HD float convert(const ColorMatrix& matrix, int row, const Triple& in) {
  const float* factors = matrix.rows[row];
  return clamp_level(factors[3] + factors[0] * in[0] + factors[1] * in[1] + factors[2] * in[2]);
}

CUDATENSOR_HD Triple convert(const ColorMatrix& matrix, const Triple& in) {
  return {convert(matrix, 0, in), convert(matrix, 1, in), convert(matrix, 2, in)};
}

/// BT.601, written so that a gray keeps its exact value.
CUDATENSOR_HD float luma(const Triple& rgb) {
  return rgb[1] + 0.299F * (rgb[0] - rgb[1]) + 0.114F * (rgb[2] - rgb[1]);
}

/// The colour at the chroma site of the 2x2 pixels from (x, y). Those outside the image get no
/// weight.
CUDATENSOR_HD Triple chroma_color(const Target& target, const Triple& top_left,
                                  const Triple& top_right, const Triple& bottom_left,
                                  const Triple& bottom_right, int x, int y) {
  const float right = x + 1 < target.size.width ? target.next_column_weight : 0;
  const float down = y + 1 < target.size.height ? target.next_row_weight : 0;
  const auto channel = [&](int c) {
    return mix(mix(top_left[c], top_right[c], right), mix(bottom_left[c], bottom_right[c], right),
               down);
  };
  return {channel(0), channel(1), channel(2)};
}

/// At 2^23 a float's last place is 1: the sum rounds, half to even, into the low byte. `unit` is
/// the power of two by which the level has been multiplied.
CUDATENSOR_HD uint32_t round_into_low_byte(float level, float unit = 1) {
  return bit_cast<uint32_t>(level + 0x1p23F * unit);
}

template <class Item>
CUDATENSOR_HD Item to_item(float value) {
  if constexpr (std::is_same_v<Item, uint8_t>) {
    return static_cast<uint8_t>(round_into_low_byte(value));
  } else {
    return Item(value);
  }
}

template <class Item>
CUDATENSOR_HD Item normalize(const Target& target, int channel, float level) {
  return to_item<Item>(level * target.gain[channel] + target.bias[channel]);
}

}  // namespace cudatensor::resizing
