// The product of two `side`² matrices beside cuBLAS's own, and the top `k` of a gallery.
#include <cublas_v2.h>

#include <cmath>

#include "bench/library.cuh"
#include "kernels/linalg/gallery.hpp"
#include "kernels/linalg/linalg.hpp"
#include "kernels/sort/sort.hpp"
#include "tensor/files.hpp"

namespace cudatensor::bench {
namespace {

constexpr Noise kA{1};
constexpr Noise kB{2};

template <class T>
struct Product {
  explicit Product(Trial& trial)
      : side(trial.parameter("side")),
        a(noise<T>({side, side}, kA, trial.stream())),
        b(noise<T>({side, side}, kB, trial.stream())),
        c(zeros<T>({side, side}, trial.stream())) {}

  /// One item in each row and each column.
  bool is_right() const {
    const std::vector<T> found = to_host(c.view(), c.stream());
    for (int64_t row = 0; row < side; ++row) {
      const int64_t column = side - 1 - row;
      double expected = 0;
      for (int64_t i = 0; i < side; ++i) expected += kA(row, i) * kB(i, column);
      const double error = convert<double>(found[row * side + column]) - expected;
      if (!(std::abs(error) <= 1e-3 * std::max(std::abs(expected), 1.0))) return false;
    }
    return true;
  }

  int64_t side;
  DeviceTensor<T, 2> a;
  DeviceTensor<T, 2> b;
  DeviceTensor<T, 2> c;
};

template <class Function>
void visit_product(Trial& trial, const Function& function) {
  switch (trial.parameter("bits")) {
    case 16: return function(Product<Float16>(trial), 0.0F, CUDA_R_16F, CUBLAS_COMPUTE_32F);
    case 32: return function(Product<float>(trial), 0.0F, CUDA_R_32F, CUBLAS_COMPUTE_32F);
    default: return function(Product<double>(trial), 0.0, CUDA_R_64F, CUBLAS_COMPUTE_64F);
  }
}

void our_product(Trial& trial) {
  visit_product(trial, [&](auto p, auto...) {
    trial.measure([&] { matmul(p.a.view(), p.b.view(), p.c.view(), trial.stream()); },
                  [&] { return p.is_right(); });
  });
}

void cublas_product(Trial& trial) {
  const auto check = [](cublasStatus_t status) {
    require(status == CUBLAS_STATUS_SUCCESS, "cuBLAS: ", cublasGetStatusString(status));
  };
  cublasHandle_t handle = nullptr;
  check(cublasCreate(&handle));
  const std::unique_ptr<cublasContext, decltype(&cublasDestroy)> owner(handle, cublasDestroy);
  check(cublasSetStream(handle, trial.stream().handle()));
  visit_product(trial, [&](auto p, auto zero, cudaDataType type, cublasComputeType_t sums) {
    const auto one = zero + 1;
    const int n = p.side;
    const auto work = [&] {
      check(cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, p.b.data(), type, n,
                         p.a.data(), type, n, &zero, p.c.data(), type, n, sums,
                         CUBLAS_GEMM_DEFAULT));
    };
    trial.measure(work, [&] { return p.is_right(); });
  });
}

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

const Family kProduct("matmul", {{"ours", our_product}, {"cuBLAS", cublas_product}});
const Family kSearch("search", {{"ours", our_search}});

}  // namespace
}  // namespace cudatensor::bench
