#pragma once

#include <cstdint>
#include <type_traits>

#include "tensor/error.hpp"
#include "tensor/portability.hpp"

namespace cudatensor {

/// One number for each of N axes.
template <int N>
struct Extents {
  int64_t values[N];

  CUDATENSOR_HD constexpr int64_t operator[](int axis) const { return values[axis]; }
  CUDATENSOR_HD constexpr int64_t& operator[](int axis) { return values[axis]; }
};

/// A strided view of N axes that owns nothing and is passed to kernels by value. Strides count
/// items. Indexing is unchecked; making a new view is checked on the host.
template <class T, int N>
class Tensor {
  static_assert(N >= 1);

 public:
  Tensor() = default;

  CUDATENSOR_HD Tensor(T* data, const Extents<N>& sizes, const Extents<N>& strides)
      : data_(data), sizes_(sizes), strides_(strides) {}

  /// A dense view in C order.
  CUDATENSOR_HD Tensor(T* data, const Extents<N>& sizes) : data_(data), sizes_(sizes) {
    int64_t stride = 1;
    for (int axis = N - 1; axis >= 0; --axis) {
      strides_[axis] = stride;
      stride *= sizes[axis];
    }
  }

  template <class U, class = std::enable_if_t<std::is_same_v<const U, T>>>
  CUDATENSOR_HD Tensor(const Tensor<U, N>& other)
      : Tensor(other.data(), other.sizes(), other.strides()) {}

  CUDATENSOR_HD T* data() const { return data_; }
  CUDATENSOR_HD const Extents<N>& sizes() const { return sizes_; }
  CUDATENSOR_HD const Extents<N>& strides() const { return strides_; }
  CUDATENSOR_HD int64_t size(int axis) const { return sizes_[axis]; }
  CUDATENSOR_HD int64_t stride(int axis) const { return strides_[axis]; }

  CUDATENSOR_HD int64_t count() const {
    int64_t count = 1;
    for (int axis = 0; axis < N; ++axis) count *= sizes_[axis];
    return count;
  }

  /// Whether the items lie in C order with no gaps.
  CUDATENSOR_HD bool is_contiguous() const {
    int64_t expected = 1;
    for (int axis = N - 1; axis >= 0; --axis) {
      if (sizes_[axis] != 1 && strides_[axis] != expected) return count() == 0;
      expected *= sizes_[axis];
    }
    return true;
  }

  /// The item at `index` of a view with one axis; otherwise the view of one axis fewer.
  CUDATENSOR_HD decltype(auto) operator[](int64_t index) const {
    if constexpr (N == 1) {
      return data_[index * strides_[0]];
    } else {
      Extents<N - 1> sizes{};
      Extents<N - 1> strides{};
      for (int axis = 1; axis < N; ++axis) {
        sizes[axis - 1] = sizes_[axis];
        strides[axis - 1] = strides_[axis];
      }
      return Tensor<T, N - 1>(data_ + index * strides_[0], sizes, strides);
    }
  }

  /// Every `step`th item of `axis` from `begin` up to, and without, `end`.
  CUDATENSOR_HD Tensor slice(int axis, int64_t begin, int64_t end, int64_t step = 1) const {
#ifndef __CUDA_ARCH__
    require(axis >= 0 && axis < N, "slice: there is no axis ", axis, " among ", N);
    require(0 <= begin && begin <= end && end <= sizes_[axis] && step > 0, "slice: ", begin, " to ",
            end, " by ", step, " does not fit an axis of ", sizes_[axis]);
#endif
    Tensor part = *this;
    part.data_ += begin * strides_[axis];
    part.sizes_[axis] = divide_up(end - begin, step);
    part.strides_[axis] *= step;
    return part;
  }

  CUDATENSOR_HD Tensor swap_axes(int a, int b) const {
#ifndef __CUDA_ARCH__
    require(a >= 0 && a < N && b >= 0 && b < N, "swap_axes: ", a, " and ", b,
            " are not both among ", N, " axes");
#endif
    Tensor swapped = *this;
    swapped.sizes_[a] = sizes_[b];
    swapped.sizes_[b] = sizes_[a];
    swapped.strides_[a] = strides_[b];
    swapped.strides_[b] = strides_[a];
    return swapped;
  }

 private:
  T* data_ = nullptr;
  Extents<N> sizes_{};
  Extents<N> strides_{};
};

}  // namespace cudatensor
