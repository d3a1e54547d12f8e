// The order of items, as unsigned integers. Every algorithm on both backends sorts these.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "kernels/sort/sort.hpp"

namespace cudatensor::sorting {

/// An item's key above its index in the row. No two entries of a row are equal, so any way of
/// sorting them is stable, and gives the same result as any other.
template <class Bits>
using Entry = std::conditional_t<sizeof(Bits) <= 4, uint64_t, __uint128_t>;

inline constexpr int kIndexBits = 32;

/// Above every real entry, since indices stay below 2^31.
template <class EntryType>
inline constexpr EntryType kPadding = ~EntryType{0};

template <class Bits>
CUDATENSOR_HD Entry<Bits> make_entry(Bits key, uint32_t index) {
  return Entry<Bits>{key} << kIndexBits | index;
}

/// Maps the bits of an item to a key of the same width, which ascends in the order asked for.
/// The item's type is data here, so that one kernel serves every type of a width. By default items
/// are their own keys.
template <class Bits>
struct KeyCodec {
  static constexpr Bits kOnes = std::numeric_limits<Bits>::max();

  Bits float_sign = 0;
  Bits infinity = kOnes;  ///< Greater magnitudes are NaN.
  Bits flip = 0;
  Bits nan_key = kOnes;

  /// A float goes through two's complement, where -0 and +0 meet.
  CUDATENSOR_HD Bits encode(Bits item) const {
    const Bits magnitude = item & ~float_sign;
    const Bits number = item == magnitude ? magnitude : -magnitude;
    return magnitude > infinity ? nan_key : number ^ flip;
  }

  /// False of zero and NaN, whose keys stand for several patterns of bits.
  CUDATENSOR_HD bool can_decode(Bits key) const {
    return float_sign == 0 || (key != flip && key != nan_key);
  }

  CUDATENSOR_HD Bits decode(Bits key) const {
    const Bits number = key ^ flip;
    return (number & float_sign) != 0 ? -number | float_sign : number;
  }
};

constexpr uint64_t bits_of_infinity(DType dtype) {
  switch (dtype) {
    case DType::float16: return 0x7c00;
    case DType::bfloat16: return 0x7f80;
    case DType::float32: return 0x7f80'0000;
    default: return 0x7ff0'0000'0000'0000;
  }
}

template <class Bits>
KeyCodec<Bits> make_codec(DType dtype, const SortOptions& options) {
  constexpr Bits kSign = Bits{1} << (8 * sizeof(Bits) - 1);
  KeyCodec<Bits> codec;
  if (!visit_dtype(dtype, [](auto item) { return std::is_unsigned_v<decltype(item)>; })) {
    codec.flip = kSign;
  }
  if (is_float(dtype)) {
    codec.float_sign = kSign;
    codec.infinity = static_cast<Bits>(bits_of_infinity(dtype));
  }
  if (options.order == Order::descending) {
    codec.flip = ~codec.flip;
    if (options.nan == NanPlace::greatest) codec.nan_key = 0;
  }
  return codec;
}

/// Calls `function(Bits{})` with the unsigned integer that is as wide as `dtype`.
template <class Function>
void visit_width(DType dtype, Function&& function) {
  switch (size_of(dtype)) {
    case 1: return function(uint8_t{});
    case 2: return function(uint16_t{});
    case 4: return function(uint32_t{});
    default: return function(uint64_t{});
  }
}

}  // namespace cudatensor::sorting
