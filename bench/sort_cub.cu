#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>

#include "bench/sort.hpp"
#include "tensor/cuda_check.cuh"

namespace cudatensor::bench {
namespace {

// CUB is handed its indices, row offsets and scratch memory ready made, outside the timing.
struct CubProblem : SortProblem {
  explicit CubProblem(Trial& trial)
      : SortProblem(trial, trial.parameter("length"), Order::ascending) {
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

const Family kSort("sort", {{"CUB: segmented sort", cub_segmented_sort},
                            {"CUB: segmented radix sort", cub_segmented_radix_sort},
                            {"CUB: radix sort by row", cub_radix_sort_by_row}});

}  // namespace
}  // namespace cudatensor::bench
