// Inputs for the library's rows. They are too large to draw on the host, so each item is a function
// of its index, which a check can work out again.
#pragma once

#include "bench/harness.hpp"
#include "tensor/expression.hpp"

namespace cudatensor::bench {

/// Evenly spread from -1 to 1, and exact in float16.
struct Noise {
  int64_t seed;

  CUDATENSOR_HD float operator()(int64_t index) const { return (*this)(0, index); }

  CUDATENSOR_HD float operator()(int64_t row, int64_t column) const {
    uint64_t bits = (seed << 60) + (row << 28) + column;
    for (int round = 0; round < 3; ++round) bits = (bits ^ bits >> 31) * 0x9E3779B97F4A7C15;
    return static_cast<float>(bits >> 53) / 1024 - 1;
  }
};

template <class T, int N>
DeviceTensor<T, N> noise(const int64_t (&sizes)[N], Noise items, const Stream& stream) {
  return persistent(cast<T>(for_index(sizes, items)), stream);
}

/// Whether each item of a matrix is what `expected` gives for its row and column.
template <class T, class Expected>
bool holds(const DeviceTensor<T, 2>& matrix, const Expected& expected) {
  const std::vector<T> found = to_host(matrix.view(), matrix.stream());
  const int64_t columns = matrix.size(1);
  int64_t wrong = 0;
#pragma omp parallel for collapse(2) reduction(+ : wrong)
  for (int64_t row = 0; row < matrix.size(0); ++row) {
    for (int64_t column = 0; column < columns; ++column)
      wrong += found[row * columns + column] != expected(row, column);
  }
  return wrong == 0;
}

}  // namespace cudatensor::bench
