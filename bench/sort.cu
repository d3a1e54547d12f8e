// Stable argsort, ascending, and sorted top k, descending, of `rows` rows of `length` floats.
#include <algorithm>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>

#include "bench/harness.hpp"
#include "kernels/sort/sort.hpp"
#include "tensor/cuda_check.cuh"

namespace cudatensor::bench {
namespace {

struct Problem {
  Problem(Trial& trial, int64_t kept, Order direction)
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

void measure_ours(Trial& trial, int64_t k, Order order) {
  Problem p(trial, k, order);
  trial.set_floor_bytes(p.rows *
                        (p.length * sizeof(float) + k * (sizeof(float) + sizeof(int32_t))));
  trial.measure(
      [&] { argsort(p.input.view(), p.values.view(), p.indices.view(), {order}, trial.stream()); },
      [&] { return p.is_solved(); });
}

void our_sort(Trial& trial) { measure_ours(trial, trial.parameter("length"), Order::ascending); }
void our_top_k(Trial& trial) { measure_ours(trial, trial.parameter("k"), Order::descending); }

// CUB is handed its indices, row offsets and scratch memory ready made, outside the timing.
struct CubProblem : Problem {
  explicit CubProblem(Trial& trial) : Problem(trial, trial.parameter("length"), Order::ascending) {
    std::vector<int32_t> numbers(rows * length);
    for (int64_t i = 0; i < rows * length; ++i) numbers[i] = i % length;
    positions = trial.to_device(numbers, {rows * length});
    numbers.resize(rows + 1);
    for (int64_t row = 0; row <= rows; ++row) numbers[row] = row * length;
    offsets = trial.to_device(numbers, {rows + 1});
  }

  /// `sort(scratch, bytes, row)` is called for each of the first `calls` rows.
  template <class Sort>
  void measure(Trial& trial, int64_t calls, Sort sort) {
    size_t bytes = 0;
    check_cuda(sort(nullptr, bytes, 0), "CUB");
    const Allocation scratch(bytes, trial.stream());
    const auto work = [&] {
      for (int64_t row = 0; row < calls; ++row) check_cuda(sort(scratch.data(), bytes, row), "CUB");
    };
    trial.measure(work, [&] { return is_solved(); });
  }

  DeviceTensor<int32_t, 1> positions;
  DeviceTensor<int32_t, 1> offsets;
};

void cub_segmented_sort(Trial& trial) {
  CubProblem p(trial);
  p.measure(trial, 1, [&](void* scratch, size_t& bytes, int64_t) {
    return cub::DeviceSegmentedSort::StableSortPairs(
        scratch, bytes, p.input.data(), p.values.data(), p.positions.data(), p.indices.data(),
        p.rows * p.length, p.rows, p.offsets.data(), p.offsets.data() + 1, trial.stream().handle());
  });
}

void cub_segmented_radix_sort(Trial& trial) {
  CubProblem p(trial);
  p.measure(trial, 1, [&](void* scratch, size_t& bytes, int64_t) {
    return cub::DeviceSegmentedRadixSort::SortPairs(
        scratch, bytes, p.input.data(), p.values.data(), p.positions.data(), p.indices.data(),
        p.rows * p.length, p.rows, p.offsets.data(), p.offsets.data() + 1, 0, 32,
        trial.stream().handle());
  });
}

void cub_radix_sort_by_row(Trial& trial) {
  constexpr int64_t kMaxRows = 64;  // Beyond this its launches alone lose to the others.
  if (trial.parameter("rows") > kMaxRows) return;
  CubProblem p(trial);
  p.measure(trial, p.rows, [&](void* scratch, size_t& bytes, int64_t row) {
    const int64_t first = row * p.length;
    return cub::DeviceRadixSort::SortPairs(
        scratch, bytes, p.input.data() + first, p.values.data() + first, p.positions.data(),
        p.indices.data() + first, static_cast<int>(p.length), 0, 32, trial.stream().handle());
  });
}

const Family kSort("sort", {{"ours", our_sort},
                            {"CUB: segmented sort", cub_segmented_sort},
                            {"CUB: segmented radix sort", cub_segmented_radix_sort},
                            {"CUB: radix sort by row", cub_radix_sort_by_row}});
const Family kTopK("top_k", {{"ours", our_top_k}});

}  // namespace
}  // namespace cudatensor::bench
