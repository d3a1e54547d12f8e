// A call to matmul as a BLAS takes it.
#pragma once

#include <cstdint>

#include "tensor/dtype.hpp"
#include "tensor/stream.hpp"

namespace cudatensor::linalg {

/// A batch of matrices whose items are adjacent along rows or along columns. Steps count items.
struct Matrix {
  void* data;
  DType dtype;
  bool is_row_major;
  int64_t line_step;
  int64_t batch_step;

  Matrix transposed() const { return {data, dtype, !is_row_major, line_step, batch_step}; }
};

/// c [m,n] = a [m,k] b [k,n]. No size is 0, and c is row-major.
struct Product {
  int64_t batch;
  int64_t m;
  int64_t n;
  int64_t k;
  Matrix a;
  Matrix b;
  Matrix c;
};

/// For float32 and float64.
void multiply_on_cpu(const Product& product);
void multiply_on_cuda(const Product& product, const Stream& stream);

}  // namespace cudatensor::linalg
