#include "bench/statistics.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/reduce/statistics.hpp"

namespace cudatensor::bench {
namespace {

void ours(Trial& trial) {
  const StatisticsProblem p(trial);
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

const Family kStatistics("statistics", {{"ours", ours}});

}  // namespace
}  // namespace cudatensor::bench
