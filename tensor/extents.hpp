// Between the three spellings of sizes: a list in braces, Extents and Shape.
#pragma once

#include <algorithm>

#include "tensor/shape.hpp"
#include "tensor/tensor.hpp"

namespace cudatensor {

template <int N>
Extents<N> extents(const int64_t (&sizes)[N]) {
  Extents<N> result{};
  std::copy_n(sizes, N, result.values);
  return result;
}

template <int N>
Shape shape_of(const Extents<N>& sizes) {
  return {sizes.values, sizes.values + N};
}

}  // namespace cudatensor
