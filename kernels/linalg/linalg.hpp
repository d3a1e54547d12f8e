// Vectors and matrices. These are compiled, so a program needs no nvcc to run them on a GPU.
// Views have any strides, and lie where the stream's device can reach them.
#pragma once

#include "tensor/any_tensor.hpp"
#include "tensor/device_tensor.hpp"
#include "tensor/extents.hpp"

namespace cudatensor {

// add(), the sums and fill() take vectors, matrices, and contiguous tensors of any rank.

/// All three have one type and shape; `result` may be `a` or `b`. Integers wrap, as in NumPy.
void add(const AnyConstTensor& a, const AnyConstTensor& b, const AnyTensor& result,
         const Stream& stream);

/// In float64, so that they never wrap. `result` is on the device, and the host does not wait.
void sum(const AnyConstTensor& a, double* result, const Stream& stream);
void dot(const AnyConstTensor& a, const AnyConstTensor& b, double* result, const Stream& stream);

inline void sum_of_squares(const AnyConstTensor& a, double* result, const Stream& stream) {
  dot(a, a, result, stream);
}

/// The same, waiting for the stream.
double sum(const AnyConstTensor& a, const Stream& stream);
double dot(const AnyConstTensor& a, const AnyConstTensor& b, const Stream& stream);

inline double sum_of_squares(const AnyConstTensor& a, const Stream& stream) {
  return dot(a, a, stream);
}

/// The view with its last two axes swapped. Nothing moves.
template <class T, int N>
Tensor<T, N> transposed(const Tensor<T, N>& view) {
  return view.swap_axes(N - 2, N - 1);
}

/// Moves the items of a matrix, or of each in a batch [B,M,N]. The views do not overlap.
void transpose(const AnyConstTensor& from, const AnyTensor& to, const Stream& stream);

/// `a` [M,K] times `b` [K,N], into `result` [M,N], which overlaps neither. A result [B,M,N] is a
/// batch, in which an operand has that axis too or is shared. Pass transposed() views freely; one
/// with no adjacent items along either axis goes through scratch memory.
///
/// The operands have one float type. The result has that too, or float32 for a 16-bit one; those
/// add up in float32. A GPU needs cuBLAS, which is loaded at the first call.
void matmul(const AnyConstTensor& a, const AnyConstTensor& b, const AnyTensor& result,
            const Stream& stream);

/// Which items of a matrix get a value; the rest get zero.
enum class Pattern { all, diagonal, upper_triangle };

/// `value` points to one item of the view's type, on the host.
void fill(const AnyTensor& view, Pattern pattern, const void* value, const Stream& stream);

template <class T, int N>
DeviceTensor<T, N> filled(const Extents<N>& sizes, Pattern pattern, T value, const Stream& stream) {
  DeviceTensor<T, N> tensor(sizes, stream);
  fill(tensor.view(), pattern, &value, stream);
  return tensor;
}

template <class T, int N>
DeviceTensor<T, N> zeros(const int64_t (&sizes)[N], const Stream& stream) {
  return filled(extents(sizes), Pattern::all, T(0), stream);
}

template <class T, int N>
DeviceTensor<T, N> ones(const int64_t (&sizes)[N], T value, const Stream& stream) {
  return filled(extents(sizes), Pattern::all, value, stream);
}

template <class T>
DeviceTensor<T, 2> eye(const Extents<2>& sizes, T value, const Stream& stream) {
  return filled(sizes, Pattern::diagonal, value, stream);
}

/// With the diagonal.
template <class T>
DeviceTensor<T, 2> upper_triangular(const Extents<2>& sizes, T value, const Stream& stream) {
  return filled(sizes, Pattern::upper_triangle, value, stream);
}

}  // namespace cudatensor
