// A batch of images with their coverage, and the naive histogram, sharpness and motion of it.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <vector>

#include "kernels/reduce/histogram.hpp"
#include "tests/kernels/reduce/reference.hpp"

namespace cudatensor::test {

/// Edges as numpy.linspace makes them.
inline std::vector<double> edges_of(const HistogramRange& range, int bins) {
  std::vector<double> edges(bins + 1, range.high);
  for (int i = 0; i < bins; ++i) {
    const volatile double rounded = i * ((range.high - range.low) / bins);
    edges[i] = rounded + range.low;
  }
  return edges;
}

inline std::vector<int64_t> naive_histogram(const std::vector<double>& items,
                                            const HistogramRange& range, int bins) {
  const std::vector<double> edges = edges_of(range, bins);
  std::vector<int64_t> counts(bins);
  for (double item : items) {
    if (range.clamps) item = std::clamp(item, range.low, range.high);
    if (!(item >= range.low && item <= range.high)) continue;
    ++counts[std::upper_bound(edges.begin(), edges.end() - 1, item) - edges.begin() - 1];
  }
  return counts;
}

/// NaN of no items.
inline double naive_mean(const std::vector<double>& items) {
  return static_cast<double>(std::accumulate(items.begin(), items.end(), Number(0)) / items.size());
}

inline double naive_variance(std::vector<double> items) {
  const double mean = naive_mean(items);
  for (double& item : items) item = (item - mean) * (item - mean);
  return naive_mean(items);
}

class Scene {
 public:
  /// `shape` is [N,C,H,W] in either layout. `value(x, y)` is called for each item.
  template <class Value>
  Scene(DType dtype, const Shape& shape, bool is_interleaved, Value value)
      : coverage(shape[0], {Rect{0, 0, static_cast<int>(shape[3]), static_cast<int>(shape[2])}}),
        bytes(shape.count() * size_of(dtype)),
        dtype_(dtype),
        shape_(shape),
        strides_(is_interleaved ? Shape{shape.axes(1, 4).count(), 1, shape[3] * shape[1], shape[1]}
                                : shape.dense_strides()) {
    visit_dtype(dtype, [&](auto item) {
      auto* items = reinterpret_cast<decltype(item)*>(bytes.data());
      for (int64_t i = 0; i < shape.count(); ++i) {
        const int64_t pixel = is_interleaved ? i / shape[1] : i;
        items[i] =
            static_cast<decltype(item)>(value(pixel % shape[3], pixel / shape[3] % shape[2]));
      }
    });
  }

  /// Of `bytes`, or of a copy of them.
  AnyConstTensor view(const void* data) const { return {data, dtype_, shape_, strides_}; }

  int64_t images() const { return shape_[0]; }
  int64_t channels() const { return shape_[1]; }
  int64_t image_bytes() const { return strides_[0] * size_of(dtype_); }

  double at(int64_t image, int64_t channel, int64_t x, int64_t y) const {
    const int64_t offset =
        image * strides_[0] + channel * strides_[1] + y * strides_[2] + x * strides_[3];
    return static_cast<double>(read_item(bytes.data(), dtype_, offset));
  }

  /// The covered pixels of `image`, or those at the same places in `from`.
  std::vector<double> pixels(int64_t image, int64_t channel, int64_t from) const {
    std::vector<double> found;
    for_each_covered(image,
                     [&](int64_t x, int64_t y) { found.push_back(at(from, channel, x, y)); });
    return found;
  }

  std::vector<double> laplacians(int64_t image, int64_t channel) const {
    std::vector<double> found;
    for_each_covered(image, [&](int64_t x, int64_t y) {
      double sum = -4 * at(image, channel, x, y);
      for (const auto& [dx, dy] : {std::pair{-1, 0}, {1, 0}, {0, -1}, {0, 1}}) {
        if (!is_covered(coverage[image], x + dx, y + dy)) return;
        sum += at(image, channel, x + dx, y + dy);
      }
      found.push_back(sum);
    });
    return found;
  }

  std::vector<Coverage> coverage;
  std::vector<std::byte> bytes;

 private:
  template <class Use>
  void for_each_covered(int64_t image, Use use) const {
    for (int64_t y = 0; y < shape_[2]; ++y) {
      for (int64_t x = 0; x < shape_[3]; ++x) {
        if (is_covered(coverage[image], x, y)) use(x, y);
      }
    }
  }

  DType dtype_;
  Shape shape_;
  Shape strides_;
};

}  // namespace cudatensor::test
