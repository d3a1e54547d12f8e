// The top `k` of a gallery.
#include <cmath>

#include "bench/library.cuh"
#include "kernels/linalg/gallery.hpp"
#include "kernels/sort/sort.hpp"
#include "tensor/files.hpp"

namespace cudatensor::bench {
namespace {

constexpr Noise kA{1};

// Each query is the sum of k rows, which then stand far above the rest.
struct Planted {
  int64_t rows;
  int64_t width;
  int64_t k;

  CUDATENSOR_HD int64_t row(int64_t query, int64_t i) const {
    return (query * k + i) * 7919 % rows;
  }

  CUDATENSOR_HD Float16 operator()(int64_t query, int64_t column) const {
    float total = 0;
    for (int64_t i = 0; i < k; ++i) total += Noise{1}(row(query, i), column);
    return Float16(total);
  }

  /// Scores and rows, the best first.
  std::vector<std::pair<double, int64_t>> best(int64_t query, Metric metric) const {
    std::vector<std::pair<double, int64_t>> found;
    for (int64_t i = 0; i < k; ++i) {
      double product = 0;
      double squares[2] = {};
      for (int64_t column = 0; column < width; ++column) {
        const double x = convert<double>((*this)(query, column));
        const double y = kA(row(query, i), column);
        product += x * y;
        squares[0] += x * x;
        squares[1] += y * y;
      }
      const double norms = metric == Metric::cosine ? std::sqrt(squares[0] * squares[1]) : 1;
      found.emplace_back(product / norms, row(query, i));
    }
    std::sort(found.rbegin(), found.rend());
    return found;
  }
};

void our_search(Trial& trial) {
  const Stream& stream = trial.stream();
  const Planted p{trial.parameter("gallery"), trial.parameter("width"), trial.parameter("k")};
  const int64_t count = trial.parameter("queries");
  const Metric metric = trial.parameter("cosine") != 0 ? Metric::cosine : Metric::dot;
  Gallery gallery(p.width, DType::float16, stream);
  gallery.append(dense_on_host(noise<Float16>({p.rows, p.width}, kA, stream).view(), stream).view);
  const auto queries = persistent(for_index({count, p.width}, p), stream);
  DeviceTensor<float, 2> scores({count, p.rows}, stream);
  DeviceTensor<float, 2> values({count, p.k}, stream);
  DeviceTensor<int32_t, 2> indices({count, p.k}, stream);

  const auto work = [&] {
    gallery.score(queries.view(), metric, scores.view());
    argsort(scores.view(), values.view(), indices.view(), {Order::descending}, stream);
  };
  const auto is_right = [&] {
    const auto found_values = to_host(values.view(), stream);
    const auto found_indices = to_host(indices.view(), stream);
    for (int64_t query = 0, i = 0; query < count; ++query) {
      for (const auto& [score, row] : p.best(query, metric)) {
        if (found_indices[i] != row || !(std::abs(found_values[i] / score - 1) < 1e-4))
          return false;
        ++i;
      }
    }
    return true;
  };
  trial.set_floor_bytes(p.rows * p.width * sizeof(Float16));
  trial.measure(work, is_right);
}

const Family kSearch("search", {{"ours", our_search}});

}  // namespace
}  // namespace cudatensor::bench
