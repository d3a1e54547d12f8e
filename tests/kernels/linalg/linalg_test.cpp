#include "kernels/linalg/linalg.hpp"

#include <cmath>
#include <future>

#include "tensor/expression.hpp"
#include "tests/support/backend.hpp"
#include "tests/support/scattered.hpp"

namespace cudatensor::test {
namespace {

using testing::Each;
using testing::ElementsAre;

class Linalg : public BackendTest {};
TEST_ON_BOTH_BACKENDS(Linalg);

Shape draw_vector_or_matrix() {
  return draw_flag() ? Shape{draw_size(5000)} : Shape{draw_size(70), draw_size(70)};
}

// Half of a unit in the last place, relative to the value.
double rounding_of(DType dtype) {
  switch (dtype) {
    case DType::bfloat16: return 0x1p-8;
    case DType::float16: return 0x1p-11;
    case DType::float32: return 0x1p-24;
    default: return 0x1p-53;
  }
}

TEST_P(Linalg, AddsAndSumsAnyTypeOverAnyStrides) {
  check_property([&] {
    const DType dtype = draw_dtype();
    const Shape shape = draw_vector_or_matrix();
    const int low = name_of(dtype)[0] == 'u' ? 0 : -60;
    const double unit = is_float(dtype) ? 0.125 : 1;
    const Scattered a(dtype, shape, stream(), low, 60, unit);
    const Scattered b(dtype, shape, stream(), low, 60, unit);
    const Scattered result(dtype, shape, stream());
    add(a.view(), b.view(), result.view(), stream());

    const std::vector<double> x = a.items();
    const std::vector<double> y = b.items();
    std::vector<double> sums(x.size());
    std::transform(x.begin(), x.end(), y.begin(), sums.begin(), std::plus());
    RC_ASSERT(result.items() == sums);
    RC_ASSERT(sum(a.view(), stream()) == std::accumulate(x.begin(), x.end(), 0.0));
    RC_ASSERT(sum_of_squares(a.view(), stream()) ==
              std::inner_product(x.begin(), x.end(), x.begin(), 0.0));
    RC_ASSERT(dot(a.view(), b.view(), stream()) ==
              std::inner_product(x.begin(), x.end(), y.begin(), 0.0));
  });
}

TEST_P(Linalg, ADotProductDoesNotWrap) {
  std::vector<int32_t> numbers(4096);
  std::iota(numbers.begin(), numbers.end(), 0);
  const auto a = to_device(numbers, {4096});
  DeviceTensor<int32_t, 1> b({4096}, stream());
  add(a.view(), a.view(), b.view(), stream());
  EXPECT_EQ(dot(a.view(), b.view(), stream()), 45'796'208'640);

  const auto greatest = ones<int64_t>({2, 2, 2}, int64_t{1} << 62, stream());
  EXPECT_EQ(sum(greatest.view(), stream()), 0x1p65);
  EXPECT_EQ(sum_of_squares(greatest.view(), stream()), 0x1p127);
}

TEST_P(Linalg, ASumOfFloatsDoesNotStall) {
  const auto tenths = ones<float>({5'000'001}, 0.1F, stream());
  EXPECT_NEAR(sum(tenths.view(), stream()), 5'000'001 * double{0.1F}, 1e-5);
}

TEST_P(Linalg, TransposesAnyTypeOverAnyStrides) {
  check_property([&] {
    const DType dtype = draw_dtype();
    const bool is_batch = draw_flag();
    const int64_t batch = is_batch ? draw_size(3) : 1;
    const int64_t rows = draw_size(140);
    const int64_t columns = draw_size(140);
    const Scattered from(dtype, Shape{batch, rows, columns}.axes(!is_batch, 3), stream());
    const Scattered to(dtype, Shape{batch, columns, rows}.axes(!is_batch, 3), stream());
    transpose(from.view(), to.view(), stream());

    const std::vector<double> items = from.items();
    std::vector<double> expected(items.size());
    for (size_t i = 0; i < items.size(); ++i) {
      const size_t first = i - i % (rows * columns);
      expected[first + i % columns * rows + i / columns % rows] = items[i];
    }
    RC_ASSERT(to.items() == expected);
  });
}

TEST_P(Linalg, MultipliesAnyFloatTypeOverAnyStrides) {
  check_property([&] {
    const DType dtype =
        draw_from({DType::float16, DType::bfloat16, DType::float32, DType::float64});
    const DType result_type = size_of(dtype) == 2 && draw_flag() ? DType::float32 : dtype;
    const bool is_batch = draw_flag();
    const bool shares_a = !is_batch || draw(0, 3) == 0;
    const bool shares_b = !is_batch || draw(0, 3) == 0;
    const int64_t batch = is_batch ? draw_size(3) : 1;
    const int64_t m = draw_size(20);
    const int64_t n = draw_size(20);
    const int64_t k = draw_size(40);
    const Scattered a(dtype, Shape{batch, m, k}.axes(shares_a, 3), stream(), -999, 999, 0.003);
    const Scattered b(dtype, Shape{batch, k, n}.axes(shares_b, 3), stream(), -999, 999, 0.003);
    const Scattered c(result_type, Shape{batch, m, n}.axes(!is_batch, 3), stream());
    matmul(a.view(), b.view(), c.view(), stream());

    const std::vector<double> x = a.items();
    const std::vector<double> y = b.items();
    const std::vector<double> found = c.items();
    const double step_error = rounding_of(dtype == DType::float64 ? dtype : DType::float32);
    for (size_t at = 0; at < found.size(); ++at) {
      const int64_t matrix = at / (m * n);
      const int64_t row = (shares_a ? 0 : matrix * m) + at / n % m;
      const int64_t column = (shares_b ? 0 : matrix * k * n) + at % n;
      double expected = 0;
      double magnitude = 0;
      for (int64_t i = 0; i < k; ++i) {
        expected += x[row * k + i] * y[column + i * n];
        magnitude += std::abs(x[row * k + i] * y[column + i * n]);
      }
      // The usual bound on a sum of k products, for ours and for the reference; then the store,
      // which below float16's normal range rounds to a fixed step.
      const double stored = result_type == DType::float16 ? 0x1p-14 : 0;
      RC_ASSERT(std::abs(found[at] - expected) <=
                2 * k * step_error * magnitude +
                    rounding_of(result_type) * std::max(std::abs(expected), stored));
    }
  });
}

TEST_P(Linalg, MultipliesScaledIdentities) {
  const auto a = eye<float>({30, 30}, 18, stream());
  const auto b = eye<float>({30, 30}, 2, stream());
  DeviceTensor<float, 2> product({30, 30}, stream());
  matmul(a.view(), b.view(), product.view(), stream());
  std::vector<float> expected(900);
  for (int i = 0; i < 900; i += 31) expected[i] = 36;
  EXPECT_EQ(to_host(product), expected);
}

TEST_P(Linalg, MultipliesTransposedOperands) {
  const auto a = to_device<double>({1, 2, 3, 4, 5, 6}, {2, 3});
  DeviceTensor<double, 2> small({2, 2}, stream());
  DeviceTensor<double, 2> large({3, 3}, stream());
  matmul(a.view(), transposed(a.view()), small.view(), stream());
  matmul(transposed(a.view()), a.view(), large.view(), stream());
  EXPECT_THAT(to_host(small), ElementsAre(14, 32, 32, 77));
  EXPECT_THAT(to_host(large), ElementsAre(17, 22, 27, 22, 29, 36, 27, 36, 45));
}

TEST_P(Linalg, HalvesAddUpInFloat32) {
  const auto row = ones({1, 5000}, Float16(1), stream());
  DeviceTensor<Float16, 2> total({1, 1}, stream());
  matmul(row.view(), transposed(row.view()), total.view(), stream());
  EXPECT_EQ(float{to_host(total)[0]}, 5000);
}

TEST_P(Linalg, ThreadsMultiplyOnTheirOwnStreams) {
  const auto work = [&](float value) {
    const Stream own(device());
    const auto a = ones<float>({64, 64}, value, own);
    DeviceTensor<float, 2> product({64, 64}, own);
    for (int i = 0; i < 20; ++i) matmul(a.view(), a.view(), product.view(), own);
    return cudatensor::to_host(product.view(), own);
  };
  auto other = std::async(std::launch::async, work, 2);
  EXPECT_THAT(work(3), Each(576));
  EXPECT_THAT(other.get(), Each(256));
}

TEST_P(Linalg, MakesPatterns) {
  EXPECT_THAT(to_host(zeros<double>({2, 1, 2}, stream())), ElementsAre(0, 0, 0, 0));
  EXPECT_THAT(to_host(ones<int8_t>({3}, -2, stream())), ElementsAre(-2, -2, -2));
  EXPECT_THAT(to_host(eye<uint16_t>({3, 2}, 7, stream())), ElementsAre(7, 0, 0, 7, 0, 0));
  EXPECT_THAT(to_host(upper_triangular<float>({2, 3}, 5, stream())), ElementsAre(5, 5, 5, 0, 5, 5));
  EXPECT_THAT(to_host(eye<float>({0, 3}, 1, stream())), ElementsAre());
}

TEST_P(Linalg, RefusesWhatDoesNotFit) {
  auto a = zeros<float>({2, 3}, stream());
  auto square = zeros<float>({3, 3}, stream());
  auto whole = zeros<int32_t>({3, 3}, stream());
  const auto cube = zeros<float>({2, 2, 2}, stream());
  EXPECT_THAT([&] { add(a.view(), square.view(), a.view(), stream()); },
              FailsWith("add: float32[2,3] does not match float32[3,3]"));
  EXPECT_THAT([&] { dot(square.view(), whole.view(), stream()); }, FailsWith("match int32[3,3]"));
  EXPECT_THAT([&] { sum(transposed(cube.view()), stream()); }, FailsWith("must be contiguous"));
  EXPECT_THAT([&] { transpose(a.view(), square.view(), stream()); }, FailsWith("be float32[3,2]"));
  EXPECT_THAT([&] { transpose(square.view(), square.view(), stream()); }, FailsWith("the input"));
  EXPECT_THAT([&] { matmul(a.view(), a.view(), square.view(), stream()); },
              FailsWith("matmul: [2,3] times [2,3] cannot give [3,3]"));
  EXPECT_THAT([&] { matmul(whole.view(), whole.view(), square.view(), stream()); },
              FailsWith("one float type"));
  EXPECT_THAT([&] { matmul(a.view(), square.view(), a.view(), stream()); }, FailsWith("operand"));
}

// This file is not compiled by nvcc.
class HostCompiled : public BackendTest {};
TEST_ON_CUDA(HostCompiled);

TEST_P(HostCompiled, AnExpressionRefusesAGpu) {
  auto a = zeros<float>({2}, stream());
  EXPECT_THAT([&] { assign(a, a + 1, stream()); }, FailsWith("not compiled by nvcc"));
}

}  // namespace
}  // namespace cudatensor::test
