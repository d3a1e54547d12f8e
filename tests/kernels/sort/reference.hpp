// A naive argsort that shares nothing with the kernels, and a comparison of the two.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>

#include "kernels/sort/sort.hpp"

namespace cudatensor::test {

enum class Items {
  any_bits,  ///< With NaNs of every sign and payload, and subnormals.
  normal,
  few_values,
  extremes,  ///< Both zeros, infinities and NaNs, and the type's least and greatest.
  equal,
  sparse,  ///< Equal, but for a few on either side.
  rising,
  falling,
  periodic,  ///< The least items all lie a multiple of 32 apart.
  bars,      ///< Runs of the least and the greatest by turns, as in a picture's rows.
};

inline constexpr Items kAllItems[] = {
    Items::any_bits, Items::normal, Items::few_values, Items::extremes, Items::equal,
    Items::sparse,   Items::rising, Items::falling,    Items::periodic, Items::bars};

struct SortCase {
  DType dtype;
  Shape shape;
  int64_t k;
  SortOptions options;
  Items items = Items::any_bits;
  uint64_t seed = 1;
  /// Empty for a dense tensor.
  Shape input_strides;
  Shape value_strides;
  Shape index_strides;
};

/// Sorts into poisoned outputs. Values must match bit for bit, a softmax to the last place of a
/// float32, and the gaps of strided outputs must be left alone.
testing::AssertionResult matches_reference(const SortCase& sort_case, const Stream& stream);

}  // namespace cudatensor::test
