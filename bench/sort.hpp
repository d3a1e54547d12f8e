// Stable argsort, ascending, and sorted top k, descending, of `rows` rows of `length` floats.
#pragma once

#include <algorithm>

#include "bench/harness.hpp"
#include "kernels/sort/sort.hpp"

namespace cudatensor::bench {

enum class Ties { input_order, any_order };

/// Random, or with `slope` 1 rising, -1 falling and 0 all equal. A slope starts again with each
/// row, or after each `period`.
inline std::vector<float> items_to_sort(const Trial& trial, int64_t count) {
  const int64_t slope = trial.parameter("slope", INT64_MAX);
  if (slope == INT64_MAX) return random_floats(count);
  std::vector<float> items(count);
  const int64_t length = trial.parameter("length");
  const int64_t period = trial.parameter("period", length);
  for (int64_t i = 0; i < count; ++i)
    items[i] = static_cast<float>(1 + slope * (i % length % period));
  return items;
}

struct SortProblem {
  SortProblem(Trial& trial, int64_t kept, Order direction)
      : rows(trial.parameter("rows")),
        length(trial.parameter("length")),
        k(kept),
        order(direction),
        items(items_to_sort(trial, rows * length)),
        input(trial.to_device(items, {rows, length})),
        values(trial.to_device(std::vector<float>(rows * k, -1), {rows, k})),
        indices(trial.to_device(std::vector<int32_t>(rows * k, -1), {rows, k})) {}

  bool is_solved(Ties ties = Ties::input_order) const {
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
        const bool is_tied = ties == Ties::any_order && found.first == pairs[i].first &&
                             found.first == sign * items.at(row * length + found.second);
        if (found != pairs[i] && !is_tied) return false;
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
