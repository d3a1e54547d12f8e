// Stable argsort, ascending, and sorted top k, descending, of `rows` rows of `length` floats.
#pragma once

#include <algorithm>

#include "bench/harness.hpp"
#include "kernels/sort/sort.hpp"

namespace cudatensor::bench {

struct SortProblem {
  SortProblem(Trial& trial, int64_t kept, Order direction)
      : rows(trial.parameter("rows")),
        length(trial.parameter("length")),
        k(kept),
        order(direction),
        items(random_floats(rows * length)),
        input(trial.to_device(items, {rows, length})),
        values(trial.to_device(std::vector<float>(rows * k, -1), {rows, k})),
        indices(trial.to_device(std::vector<int32_t>(rows * k, -1), {rows, k})) {}

  bool is_solved() const {
    const std::vector<float> found_values = to_host(values.view(), values.stream());
    const std::vector<int32_t> found_indices = to_host(indices.view(), indices.stream());
    const float sign = order == Order::ascending ? 1 : -1;
    std::vector<std::pair<float, int32_t>> pairs(length);
    for (int64_t row = 0; row < rows; ++row) {
      for (int32_t i = 0; i < length; ++i) pairs[i] = {sign * items[row * length + i], i};
      std::nth_element(pairs.begin(), pairs.begin() + k - 1, pairs.end());
      std::sort(pairs.begin(), pairs.begin() + k);
      for (int64_t i = 0; i < k; ++i) {
        const std::pair found(sign * found_values[row * k + i], found_indices[row * k + i]);
        if (found != pairs[i]) return false;
      }
    }
    return true;
  }

  int64_t rows;
  int64_t length;
  int64_t k;
  Order order;
  std::vector<float> items;
  DeviceTensor<float, 2> input;
  DeviceTensor<float, 2> values;
  DeviceTensor<int32_t, 2> indices;
};

}  // namespace cudatensor::bench
