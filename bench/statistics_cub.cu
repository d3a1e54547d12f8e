#include <cmath>
#include <cub/device/device_segmented_reduce.cuh>

#include "bench/statistics.hpp"
#include "tensor/cuda_check.cuh"

namespace cudatensor::bench {
namespace {

// One of the nine, and in float32.
void cub_sum(Trial& trial) {
  const StatisticsProblem p(trial);
  auto sums = p.results<float>(trial, 1);
  std::vector<int64_t> starts(p.planes + 1);
  for (int64_t plane = 0; plane <= p.planes; ++plane) starts[plane] = plane * p.length;
  const auto offsets = trial.to_device(starts, {p.planes + 1});

  size_t bytes = 0;
  const auto sum = [&](void* scratch) {
    check_cuda(cub::DeviceSegmentedReduce::Sum(scratch, bytes, p.input.data(), sums.data(),
                                               p.planes, offsets.data(), offsets.data() + 1,
                                               trial.stream().handle()),
               "CUB");
  };
  sum(nullptr);
  const Allocation scratch(bytes, trial.stream());
  const auto is_right = [&] {
    const std::vector<float> found = to_host(sums.view(), trial.stream());
    for (int64_t plane = 0; plane < p.planes; ++plane) {
      if (!(std::abs(found[plane] - p.sum(plane)) <= 1e-7 * p.length)) return false;
    }
    return true;
  };
  trial.measure([&] { sum(scratch.data()); }, is_right);
}

const Family kStatistics("statistics", {{"CUB: the sum alone", cub_sum}});

}  // namespace
}  // namespace cudatensor::bench
