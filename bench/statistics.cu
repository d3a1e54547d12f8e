// All nine statistics of each channel of `images` float RGB images, `side` pixels square.
#include <algorithm>
#include <cmath>
#include <cub/device/device_segmented_reduce.cuh>
#include <numeric>

#include "bench/harness.hpp"
#include "kernels/reduce/statistics.hpp"
#include "tensor/cuda_check.cuh"

namespace cudatensor::bench {
namespace {

constexpr int64_t kChannels = 3;

struct Problem {
  explicit Problem(Trial& trial)
      : images(trial.parameter("images")),
        side(static_cast<int>(trial.parameter("side"))),
        planes(images * kChannels),
        length(int64_t{side} * side),
        items(random_floats(planes * length)),
        input(trial.to_device(items, {images, kChannels, side, side})) {}

  /// Room for `count` results of each plane, poisoned.
  template <class T>
  DeviceTensor<T, 3> results(Trial& trial, int64_t count) const {
    return trial.to_device(std::vector<T>(count * planes, -1), {count, images, kChannels});
  }

  const float* begin(int64_t plane) const { return items.data() + plane * length; }
  double sum(int64_t plane) const { return std::accumulate(begin(plane), begin(plane + 1), 0.0); }

  int64_t images;
  int side;
  int64_t planes;
  int64_t length;
  std::vector<float> items;
  DeviceTensor<float, 4> input;
};

void ours(Trial& trial) {
  const Problem p(trial);
  auto integers = p.results<int64_t>(trial, 3);
  auto reals = p.results<double>(trial, 4);
  auto extremes = p.results<float>(trial, 2);
  const Statistics results{integers.view()[0], reals.view()[0],    reals.view()[1],
                           reals.view()[2],    reals.view()[3],    extremes.view()[0],
                           extremes.view()[1], integers.view()[1], integers.view()[2]};
  const std::vector<Coverage> content(p.images, {Rect::of({p.side, p.side})});

  const auto is_right = [&] {
    const auto agrees = [&](const auto& tensor, int64_t plane, std::vector<double> expected) {
      const auto found = to_host(tensor.view(), trial.stream());
      for (size_t i = 0; i < expected.size(); ++i) {
        const double error = std::abs(found[i * p.planes + plane] - expected[i]);
        if (!(error <= 1e-10 * std::max(std::abs(expected[i]), 1.0))) return false;
      }
      return true;
    };
    for (int64_t plane = 0; plane < p.planes; ++plane) {
      const float* first = p.begin(plane);
      const float* last = p.begin(plane + 1);
      const float* min = std::min_element(first, last);
      const float* max = std::max_element(first, last);
      const double count = p.length;
      const double sum = p.sum(plane);
      const double squares = std::accumulate(
          first, last, 0.0, [](double total, double item) { return total + item * item; });
      const double mean = sum / count;
      if (!agrees(integers, plane, {count, double(min - first), double(max - first)}) ||
          !agrees(reals, plane, {sum, squares, mean, std::sqrt(squares / count - mean * mean)}) ||
          !agrees(extremes, plane, {*min, *max})) {
        return false;
      }
    }
    return true;
  };
  trial.set_floor_bytes(p.items.size() * sizeof(float));
  trial.measure([&] { image_statistics(p.input.view(), content, results, trial.stream()); },
                is_right);
}

// One of the nine, and in float32.
void cub_sum(Trial& trial) {
  const Problem p(trial);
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

const Family kStatistics("statistics", {{"ours", ours}, {"CUB: the sum alone", cub_sum}});

}  // namespace
}  // namespace cudatensor::bench
