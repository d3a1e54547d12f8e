#include <Eigen/Core>

#include "kernels/linalg/product.hpp"

namespace cudatensor::linalg {
namespace {

template <class T, int Order>
auto mapped(const Matrix& matrix, int64_t index, int64_t rows, int64_t columns) {
  using Dense = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Order>;
  return Eigen::Map<Dense, Eigen::Unaligned, Eigen::OuterStride<>>(
      static_cast<T*>(matrix.data) + index * matrix.batch_step, rows, columns, matrix.line_step);
}

template <class T, int OrderA, int OrderB>
void multiply_as(const Product& p) {
  for (int64_t i = 0; i < p.batch; ++i) {
    mapped<T, Eigen::RowMajor>(p.c, i, p.m, p.n).noalias() =
        mapped<T, OrderA>(p.a, i, p.m, p.k) * mapped<T, OrderB>(p.b, i, p.k, p.n);
  }
}

template <class T>
void multiply(const Product& p) {
  using Eigen::ColMajor;
  using Eigen::RowMajor;
  if (p.a.is_row_major) {
    p.b.is_row_major ? multiply_as<T, RowMajor, RowMajor>(p)
                     : multiply_as<T, RowMajor, ColMajor>(p);
  } else {
    p.b.is_row_major ? multiply_as<T, ColMajor, RowMajor>(p)
                     : multiply_as<T, ColMajor, ColMajor>(p);
  }
}

}  // namespace

void multiply_on_cpu(const Product& product) {
  product.c.dtype == DType::float64 ? multiply<double>(product) : multiply<float>(product);
}

}  // namespace cudatensor::linalg
