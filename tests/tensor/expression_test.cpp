// nvcc takes no lambda for the GPU inside a test's body, or in a function that returns auto.
#include "tensor/expression.hpp"

#include <cmath>

#include "tests/support/backend.hpp"
#include "tests/support/scattered.hpp"

namespace cudatensor::test {

DeviceTensor<uint8_t, 1> remainders(int64_t count, const Stream& stream) {
  const auto remainder = CUDATENSOR_LAMBDA(int64_t i) { return static_cast<uint8_t>(i % 251); };
  return persistent(for_index({count}, remainder), stream);
}

namespace {

using testing::Each;
using testing::ElementsAre;

struct Number {
  CUDATENSOR_HD int32_t operator()(int64_t y, int64_t x) const {
    return static_cast<int32_t>(10 * y + x);
  }
};

auto numbered(int64_t rows, int64_t columns) { return for_index({rows, columns}, Number{}); }

struct Greater {
  CUDATENSOR_HD float operator()(float a, float b) const { return a > b ? a : b; }
};

class Lazy : public BackendTest {
 protected:
  template <class Source>
  auto run(const Source& source) const {
    return to_host(persistent(source, stream()));
  }
};
TEST_ON_BOTH_BACKENDS(Lazy);

TEST_P(Lazy, ArithmeticAgreesWithFloat64OverAnyStrides) {
  check_property([&] {
    const Shape shape{draw_size(4), draw_size(5), draw_size(draw_flag() ? 9 : 1500)};
    const Scattered a(DType::uint8, shape, stream(), 0, 255);
    const Scattered b(DType::float16, shape, stream(), 1, 200, 0.25);
    const Scattered out(DType::float32, shape, stream());
    const auto x = a.view().as<uint8_t, 3>();
    const auto y = b.view().as<Float16, 3>();
    const auto expression = -(x - 128) * 3 / y + (1 - y);
    assign(out.view().as<float, 3>(), expression, stream());

    const std::vector<double> xs = a.items();
    const std::vector<double> ys = b.items();
    const std::vector<double> found = out.items();
    double total = 0;
    for (size_t i = 0; i < found.size(); ++i) {
      const double quotient = -(xs[i] - 128) * 3 / ys[i];
      RC_ASSERT(std::abs(found[i] - (quotient + 1 - ys[i])) <= 2e-7 * (std::abs(quotient) + ys[i]));
      total += found[i];
    }
    RC_ASSERT(std::abs(sum(expression, stream()) - total) <= 1e-9 * found.size());
  });
}

TEST_P(Lazy, SlicesAndStridesOfAnExpressionPickTheRightItems) {
  check_property([&] {
    const int rows = draw_size(9);
    const int columns = draw_size(9);
    const int begin = draw(0, columns);
    const int end = draw(begin, columns);
    const int step = draw(1, 3);
    const int down = draw(1, 3);
    const int across = draw(1, 3);
    std::vector<int32_t> expected;
    for (int y = 0; y < rows; y += down) {
      for (int x = begin; x < end; x += step * across) expected.push_back(10 * y + x + 1);
    }
    const auto part = slice(numbered(rows, columns) + 1, 1, begin, end, step);
    RC_ASSERT(run(stride(part, {down, across})) == expected);
  });
}

TEST_P(Lazy, NothingRunsUntilItIsAssigned) {
  auto a = to_device<int32_t>({1, 2}, {2});
  const auto doubled = a * 2;
  assign(a, 5, stream());
  EXPECT_THAT(run(doubled), Each(10));
  assign(a, doubled + a, stream());
  EXPECT_THAT(to_host(a), Each(15));
}

TEST_P(Lazy, AssignsThroughAStrideAndASlice) {
  auto a = to_device(std::vector<int32_t>(6), {2, 3});
  assign(stride(a, {1, 2}), numbered(2, 2), stream());
  assign(slice(a, 1, 1, 2), -1, stream());
  EXPECT_THAT(to_host(a), ElementsAre(0, -1, 1, 10, -1, 11));
}

TEST_P(Lazy, SplitsPixelsIntoPlanesAndZipsThemBack) {
  using Rgb = Vec<uint8_t, 3>;
  const auto picture = to_device<Rgb>({{0, 128, 255}, {1, 1, 1}, {64, 192, 160}}, {1, 3});
  DeviceTensor<float, 2> red({1, 2}, stream());
  DeviceTensor<Float16, 2> green({1, 2}, stream());
  DeviceTensor<double, 2> blue({1, 2}, stream());
  assign(zip(red, green, blue), stride(picture - 128, {2, 2}) / 128.0F, stream());
  EXPECT_THAT(to_host(red), ElementsAre(-1, -0.5));
  EXPECT_THAT(run(cast<float>(green)), ElementsAre(0, 0.5));
  EXPECT_THAT(to_host(blue), ElementsAre(127 / 128.0, 0.25));

  DeviceTensor<uint8_t, 3> packed({1, 2, 3}, stream());
  assign(pixels<3>(packed), zip(blue, green, red) * 128 + Vec<int, 3>{0, 128, 128}, stream());
  EXPECT_THAT(to_host(packed), ElementsAre(127, 128, 0, 32, 192, 64));
  EXPECT_EQ(sum(pixels<3>(packed), stream()), (Vec<double, 3>{159, 320, 64}));
  EXPECT_THAT(run(cast<int8_t>(-pixels<3>(packed) / 2)),
              ElementsAre(Vec<int8_t, 3>{-63, -64, 0}, Vec<int8_t, 3>{-16, -96, -32}));
}

TEST_P(Lazy, ACastToAnIntegerTruncatesAndSaturates) {
  const auto a = to_device<float>({-1e30F, -1.9F, NAN, 1.9F, 300, INFINITY}, {6});
  EXPECT_THAT(run(cast<uint8_t>(a)), ElementsAre(0, 0, 0, 1, 255, 255));
  EXPECT_THAT(run(cast<int8_t>(a)), ElementsAre(-128, -1, 0, 1, 127, 127));
  EXPECT_THAT(run(cast<int64_t>(a)), ElementsAre(INT64_MIN, -1, 0, 1, 300, INT64_MAX));
}

TEST_P(Lazy, FeedsAnyReduction) {
  const auto a = to_device<float>({3, -7, 5}, {3});
  EXPECT_EQ(reduce_all(map(Greater{}, a, -a), -INFINITY, Greater{}, stream()), 7);
  EXPECT_EQ(reduce_all(slice(a, 0, 0, 0), -INFINITY, Greater{}, stream()), -INFINITY);
  EXPECT_EQ(sum(numbered(5000, 3), stream()), 374'940'000);
}

TEST_P(Lazy, MismatchedShapesThrow) {
  DeviceTensor<float, 2> a({2, 3}, stream());
  DeviceTensor<float, 2> b({3, 2}, stream());
  EXPECT_THAT([&] { a + b; }, FailsWith("operator+: the shapes [2,3] and [3,2] differ"));
  EXPECT_THAT([&] { zip(a, a, b); }, FailsWith("zip: the shapes"));
  EXPECT_THAT([&] { assign(a, b * 2, stream()); }, FailsWith("assign: the shapes"));
  EXPECT_THAT([&] { pixels<3>(b); }, FailsWith("the last axis of [3,2] is not 3"));
  EXPECT_THAT([&] { slice(a + 1, 1, 0, 4); }, FailsWith("does not fit the shape [2,3]"));
  EXPECT_THAT(([&] { stride(a, {1, 0}); }), FailsWith("a step is 0"));
  EXPECT_THAT([&] { numbered(-1, 2); }, FailsWith("negative"));
}

TEST_P(Lazy, IndexesALargeTensorPastTwoBillionItems) {
  constexpr int64_t kRounds = 8'600'000;
  constexpr int64_t kCount = 251 * kRounds;
  static_assert(kCount > INT32_MAX);
  const auto large = remainders(kCount, stream());
  EXPECT_THAT(run(slice(large, 0, kCount - 2, kCount)), ElementsAre(249, 250));

  const Tensor<const uint8_t, 2> rounds(large.data(), {kRounds, 251});
  EXPECT_EQ(reduce_all(rounds, int64_t{0}, lazy::Add{}, stream()), kRounds * 250 * 251 / 2);
  const auto corners = rounds.slice(0, 0, kRounds, kRounds - 1).slice(1, 3, 251, 247);
  EXPECT_THAT(cudatensor::to_host(corners, stream()), ElementsAre(3, 250, 3, 250));
}

}  // namespace
}  // namespace cudatensor::test
