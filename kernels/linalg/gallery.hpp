#pragma once

#include <cstddef>
#include <cstdint>

#include "tensor/any_tensor.hpp"
#include "tensor/device_vector.hpp"

namespace cudatensor {

/// In each, greater is closer.
enum class Metric {
  cosine,  ///< From -1 to 1, and 0 if either vector is zero.
  dot,
  l2,  ///< The squared distance, negated.
};

/// Vectors of one width on a device, to search among.
class Gallery {
 public:
  /// A GPU keeps the rows as float16 if `dtype` is that. Otherwise they are float32.
  Gallery(int64_t width, DType dtype, const Stream& stream);

  int64_t size() const { return squared_norms_.size(); }
  int64_t width() const { return width_; }

  /// Makes room for so many rows in all, so that appending them moves nothing.
  void reserve(int64_t count);

  /// `rows` is [N,width], of any type, in host memory. Waits for the stream. Throws, and adds
  /// nothing, if an item is not finite: its scores would be NaN, and outrank all others. The error
  /// numbers the rows from `first`.
  void append(const AnyConstTensor& rows, int64_t first = 0);

  /// Scores `queries` [Q,width], of any type, against the first R rows, into float32 [Q,R].
  /// Queries are rounded to the precision of the rows, and products add up in float32.
  void score(const AnyConstTensor& queries, Metric metric, const AnyTensor& scores) const;

 private:
  template <class Item>
  void append_as(const AnyConstTensor& rows, int64_t first);

  int64_t width_;
  DType dtype_;
  DeviceVector<std::byte> items_;
  DeviceVector<float> inverse_norms_;  // 0 for a zero vector.
  DeviceVector<float> squared_norms_;
};

}  // namespace cudatensor
