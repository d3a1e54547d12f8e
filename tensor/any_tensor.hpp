#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "tensor/dtype.hpp"
#include "tensor/shape.hpp"
#include "tensor/tensor.hpp"

namespace cudatensor {

/// A strided view whose type and rank are known only at run time; any Tensor converts to one.
/// Compiled operations take these, so that they need not be templates.
template <class Void>
class BasicAnyTensor {
  template <class T>
  using IfViewable = std::enable_if_t<std::is_convertible_v<T*, Void*>>;
  using Byte = std::conditional_t<std::is_const_v<Void>, const std::byte, std::byte>;

 public:
  BasicAnyTensor() = default;

  BasicAnyTensor(Void* data, DType dtype, const Shape& shape, const Shape& strides)
      : data_(data), dtype_(dtype), shape_(shape), strides_(strides) {
    require(shape.rank() == strides.rank(), "the shape ", shape, " and the strides ", strides,
            " differ in length");
  }

  /// A dense view in C order.
  BasicAnyTensor(Void* data, DType dtype, const Shape& shape)
      : BasicAnyTensor(data, dtype, shape, shape.dense_strides()) {}

  template <class T, int N, class = IfViewable<T>>
  BasicAnyTensor(const Tensor<T, N>& view)
      : BasicAnyTensor(view.data(), dtype_of<T>(), {view.sizes().values, view.sizes().values + N},
                       {view.strides().values, view.strides().values + N}) {}

  template <class Other, class = IfViewable<Other>>
  BasicAnyTensor(const BasicAnyTensor<Other>& other)
      : BasicAnyTensor(other.data(), other.dtype(), other.shape(), other.strides()) {}

  Void* data() const { return data_; }
  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  const Shape& strides() const { return strides_; }
  int rank() const { return shape_.rank(); }
  int64_t size(int axis) const { return shape_[axis]; }
  int64_t stride(int axis) const { return strides_[axis]; }
  int64_t count() const { return shape_.count(); }

  /// Whether the items lie in C order with no gaps.
  bool is_contiguous() const {
    const Shape dense = shape_.dense_strides();
    for (int axis = 0; axis < rank(); ++axis) {
      if (size(axis) != 1 && stride(axis) != dense[axis]) return count() == 0;
    }
    return true;
  }

  /// The items of `axis` from `begin` up to, and without, `end`.
  BasicAnyTensor slice(int axis, int64_t begin, int64_t end) const {
    require(axis >= 0 && axis < rank() && 0 <= begin && begin <= end && end <= size(axis),
            "slice: ", begin, " to ", end, " of axis ", axis, " does not fit the shape ", shape_);
    BasicAnyTensor part = *this;
    part.data_ = static_cast<Byte*>(data_) + begin * stride(axis) * size_of(dtype_);
    part.shape_[axis] = end - begin;
    return part;
  }

  /// The view whose axis i is this one's axis `order[i]`.
  BasicAnyTensor permute(const Shape& order) const {
    constexpr int64_t kAxes[kMaxRank] = {0, 1, 2, 3, 4, 5, 6, 7};
    require(std::is_permutation(order.begin(), order.end(), kAxes, kAxes + rank()),
            "permute: ", order, " does not name each of ", rank(), " axes once");
    BasicAnyTensor permuted = *this;
    for (int axis = 0; axis < rank(); ++axis) {
      permuted.shape_[axis] = size(static_cast<int>(order[axis]));
      permuted.strides_[axis] = stride(static_cast<int>(order[axis]));
    }
    return permuted;
  }

  /// The same items under another shape. Nothing is copied, so the view must be contiguous.
  BasicAnyTensor reshape(const Shape& shape) const {
    require(shape.count() == count(), "reshape: ", shape_, " cannot become ", shape);
    require(is_contiguous(), "reshape: the strides ", strides_, " of ", shape_,
            " are not contiguous; copy the tensor first");
    return {data_, dtype_, shape};
  }

  /// The typed view. Throws unless the type and rank are right.
  template <class T, int N>
  Tensor<T, N> as() const {
    require(dtype_ == dtype_of<T>() && rank() == N, "expected ", dtype_of<T>(), " with ", N,
            " axes, and got ", dtype_, shape_);
    Extents<N> sizes{};
    Extents<N> strides{};
    std::copy(shape_.begin(), shape_.end(), sizes.values);
    std::copy(strides_.begin(), strides_.end(), strides.values);
    return {static_cast<T*>(data_), sizes, strides};
  }

 private:
  Void* data_ = nullptr;
  DType dtype_ = DType::uint8;
  Shape shape_;
  Shape strides_;
};

using AnyTensor = BasicAnyTensor<void>;
using AnyConstTensor = BasicAnyTensor<const void>;

}  // namespace cudatensor
