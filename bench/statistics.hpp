// All nine statistics of each channel of `images` float RGB images, `side` pixels square.
#pragma once

#include <numeric>

#include "bench/harness.hpp"

namespace cudatensor::bench {

struct StatisticsProblem {
  static constexpr int64_t kChannels = 3;

  explicit StatisticsProblem(Trial& trial)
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

}  // namespace cudatensor::bench
