#pragma once

#include <cstdint>

#include "tensor/any_tensor.hpp"

namespace cudatensor::linalg {

/// Calls `function` with an unsigned integer as wide as `dtype`, for work that only moves items.
template <class Function>
void visit_bits(DType dtype, const Function& function) {
  switch (size_of(dtype)) {
    case 1: return function(uint8_t{});
    case 2: return function(uint16_t{});
    case 4: return function(uint32_t{});
    default: return function(uint64_t{});
  }
}

/// The view with N axes, the new ones in front, and its items taken for T.
template <class T, int N, class Void>
Tensor<T, N> padded_as(const BasicAnyTensor<Void>& view) {
  Extents<N> sizes{};
  Extents<N> strides{};
  for (int axis = 0; axis < N; ++axis) {
    const int own = axis - (N - view.rank());
    sizes[axis] = own < 0 ? 1 : view.size(own);
    strides[axis] = own < 0 ? 0 : view.stride(own);
  }
  return {static_cast<T*>(view.data()), sizes, strides};
}

}  // namespace cudatensor::linalg
