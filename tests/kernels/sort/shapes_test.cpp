// Every algorithm against the reference. Tests too slow for a race checker are named Large.
#include <numeric>
#include <set>

#include "kernels/sort/choice.hpp"
#include "tests/kernels/sort/reference.hpp"
#include "tests/support/backend.hpp"
#include "tests/support/property.hpp"

namespace cudatensor::test {
namespace {

using sorting::Algorithm;
using sorting::kThresholds;

constexpr DType kOneOfEachWidth[] = {DType::int8, DType::float16, DType::float32, DType::float64};
constexpr uint32_t kLargestBlock = sorting::kMaxThreads * sorting::kMergeItems;

struct Size {
  uint32_t rows;
  uint32_t length;
  uint32_t k;
};

constexpr Size kOneForEachKernel[] = {
    {3, 200, 200},       {1, 1100, 1100},  {6, 2100, 2100},  {1, 12'000, 12'000},
    {5, 300, 4},         {5, 1100, 4},     {2, 3000, 70},    {2, 2100, 6},
    {1, 33'000, 20},     {2, 20'001, 2},   {1, 17'000, 200}, {33, 2100, 2100},
    {1, 17'000, 17'000}, {1, 33'000, 513}, {5, 1000, 5},     {1, 262'200, 40}};

Algorithm algorithm_for(const Size& size) {
  return sorting::choose_algorithm({size.rows, 1, size.length, size.k}, kLargestBlock);
}

// Pairs of sizes on the two sides of each threshold.
std::vector<std::pair<Size, Size>> borders() {
  const auto& t = kThresholds;
  const auto longer = [](Size size) {
    const uint32_t k = size.k == size.length ? size.k + 1 : size.k;
    return std::pair(size, Size{size.rows, size.length + 1, k});
  };
  const auto more_kept = [](Size size) {
    return std::pair(size, Size{size.rows, size.length, size.k + 1});
  };
  const uint32_t few_rows = t.few_items / 64;
  const uint32_t spread_length = t.spread_items / 2;
  const uint32_t many_rows = t.tournament_many_rows;
  return {
      longer({8, t.rank_length_if_few, t.rank_length_if_few}),
      longer({16 * few_rows, t.rank_length, t.rank_length}),
      more_kept({16 * few_rows, t.rank_length, t.rank_length / 2}),
      longer({2, t.spread_min_length - 1, t.spread_min_length - 1}),
      longer({2, spread_length, spread_length}),
      longer({2, t.tournament_min_length - 1, 1}),
      {{few_rows, 64, 64}, {few_rows + 1, 64, 64}},
      {{t.shared_rows, 3000, 3000}, {t.shared_rows + 1, 3000, 3000}},
      longer({t.shared_rows + 1, kLargestBlock, kLargestBlock}),
      longer({2, kLargestBlock, kLargestBlock}),
      longer({2, t.tournament_if_few.max_length, 3}),
      {{many_rows - 1, 600, 32}, {many_rows, 600, 32}},
      more_kept({many_rows, 600, t.tournament_if_many.max_k}),
      longer({2, 8 * t.tournament_min_length_per_k - 1, 8}),
      more_kept({2, 1000, t.tournament_if_few.max_k}),
      longer({2, t.select_min_length - 1, 40}),
      more_kept({2, 500 * t.select_min_length_per_k, 500}),
      more_kept({1, 30'000, kLargestBlock / 2}),
      longer({2, t.narrow_min_length - 1, 100}),
      longer({1, 2 * 2048 * sorting::kMinGroupSize - 1, 2048}),
      longer({1, (t.leaders_min_groups - 1) * sorting::kLedGroupSize, 100}),
      longer({1, t.leaders_max_groups * sorting::kLedGroupSize, 100}),
      more_kept({1, t.leaders_min_groups * sorting::kLedGroupSize, t.leaders_min_groups / 4}),
      more_kept({1, 600'000, t.leaders_max_k}),
  };
}

TEST(ArgsortChoice, TheSmallSizesReachEveryAlgorithm) {
  std::set<Algorithm> reached;
  for (const Size& size : kOneForEachKernel) reached.insert(algorithm_for(size));
  EXPECT_THAT(reached,
              testing::ElementsAre(Algorithm::rank, Algorithm::spread, Algorithm::merge,
                                   Algorithm::pieces, Algorithm::radix, Algorithm::tournament,
                                   Algorithm::select, Algorithm::narrow, Algorithm::leaders));
}

TEST(ArgsortChoice, EachBorderPartsTwoAlgorithms) {
  for (const auto& [below, above] : borders()) {
    EXPECT_NE(algorithm_for(below), algorithm_for(above)) << below.length << ", k " << below.k;
  }
}

TEST(ArgsortChoice, TopKOfALongRowNeverSortsIt) {
  for (uint32_t length = 8192; length < INT32_MAX; length += length / 7) {
    for (const uint32_t k : {1, 300, 2048}) {
      EXPECT_THAT(algorithm_for({1, length, k}),
                  testing::AnyOf(Algorithm::select, Algorithm::narrow, Algorithm::leaders));
    }
  }
}

class ArgsortShapes : public BackendTest {
 protected:
  void check(const Size& size, DType dtype, Items items, const SortOptions& options = {}) const {
    EXPECT_TRUE(
        matches_reference({dtype, {size.rows, size.length}, size.k, options, items}, stream()));
  }

  // Within a property, so that a failure is shrunk.
  void require_match(const SortCase& sort_case) const {
    const testing::AssertionResult result = matches_reference(sort_case, stream());
    if (!result) RC_FAIL(result.message());
  }
};
TEST_ON_BOTH_BACKENDS(ArgsortShapes);

SortCase draw_case(const Shape& shape, int axis) {
  const int length = static_cast<int>(shape[axis]);
  return {
      .dtype = static_cast<DType>(draw(0, kDTypeCount - 1)),
      .shape = shape,
      .k = draw_flag() ? length : draw(1, std::min(length, draw_from({8, 64, 3000}))),
      .options = {draw_from({Order::ascending, Order::descending}),
                  draw_flag() ? axis : axis - shape.rank(),
                  draw_from({NanPlace::greatest, NanPlace::last}), draw(0, 3) == 0},
      .items = kAllItems[draw(0, std::size(kAllItems) - 1)],
      .seed = draw_engine()(),
  };
}

// The axes in any order, with gaps between them.
Shape draw_strides(const Shape& shape) {
  std::vector<int> axes(shape.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::shuffle(axes.begin(), axes.end(), draw_engine());
  Shape strides = shape;
  int64_t stride = draw(1, 2);
  for (const int axis : axes) {
    strides[axis] = stride;
    stride = stride * shape[axis] + draw(0, 3);
  }
  return strides;
}

int draw_length() { return draw(1, draw_from({20, 300, 3000, 15'000, 50'000})); }

TEST_P(ArgsortShapes, EveryKernelSortsEveryWidth) {
  for (const Size& size : kOneForEachKernel) {
    for (const DType dtype : kOneOfEachWidth) {
      check(size, dtype, Items::normal, {.order = Order::descending, .softmax = size.k < 100});
    }
    check(size, DType::float32, Items::equal);
  }
}

TEST_P(ArgsortShapes, EveryTypeKeepsItsOrderAtItsExtremes) {
  for (size_t dtype = 0; dtype < kDTypeCount; ++dtype) {
    for (const Order order : {Order::ascending, Order::descending}) {
      for (const NanPlace nan : {NanPlace::greatest, NanPlace::last}) {
        check({1, 100, 100}, static_cast<DType>(dtype), Items::extremes, {order, -1, nan});
      }
    }
  }
}

TEST_P(ArgsortShapes, AnyAxisOfADenseTensor) {
  check_property([&] {
    Shape shape;
    for (int rank = draw(1, 5); rank > 0; --rank) shape.push_back(draw(1, 3));
    const int axis = draw(0, shape.rank() - 1);
    shape[axis] = draw(1, 50);
    require_match(draw_case(shape, axis));
  });
}

TEST_P(ArgsortShapes, LargeRowsOfAnyLength) {
  check_property([&] {
    const int length = draw_length();
    const int rows = draw(1, std::min(600, 100'000 / length));
    require_match(draw_case({rows, length}, 1));
  });
}

TEST_P(ArgsortShapes, LargeStridedViews) {
  check_property([&] {
    Shape shape{draw(1, 3), draw(1, 2), draw(1, 2)};
    const int axis = draw(0, 2);
    shape[axis] = draw_length();
    SortCase strided = draw_case(shape, axis);
    strided.input_strides = draw_strides(shape);
    shape[axis] = strided.k;
    strided.value_strides = draw_strides(shape);
    strided.index_strides = draw_strides(shape);
    require_match(strided);
  });
}

TEST_P(ArgsortShapes, LargeSweepOfKernelsAndItems) {
  for (const Size& size : kOneForEachKernel) {
    for (const Items items : kAllItems) {
      for (const DType dtype : kOneOfEachWidth) {
        check(size, dtype, items, {Order::ascending});
        check(size, dtype, items, {Order::descending});
      }
    }
  }
}

TEST_P(ArgsortShapes, LargeSizesOnBothSidesOfEachThreshold) {
  for (const auto& [below, above] : borders()) {
    for (const Size& size : {below, above}) {
      check(size, DType::float32, Items::any_bits);
      check(size, DType::int64, Items::few_values, {Order::descending});
    }
  }
}

TEST_P(ArgsortShapes, RowsThatShareABlock) {
  check({701, 13, 13}, DType::float32, Items::few_values);
  check({401, 50, 20}, DType::int64, Items::any_bits);
  check({kThresholds.few_items / 33 + 1, 33, 33}, DType::uint16, Items::any_bits);
}

TEST_P(ArgsortShapes, LargeMergesStopAtK) {
  for (const uint32_t k : {1U, sorting::kMergeItems, sorting::kMergeItems + 1, 40U}) {
    check({kThresholds.few_items / 44 + 1, 44, k}, DType::float32, Items::few_values);
  }
  check({40, 5000, 1300}, DType::float32, Items::any_bits);
  check({3, 9000, 2251}, DType::float32, Items::rising);
}

TEST_P(ArgsortShapes, LargeBatchesOfTopK) {
  check({600, 900, 7}, DType::bfloat16, Items::normal);
  check({600, 900, 200}, DType::float32, Items::normal);
}

TEST_P(ArgsortShapes, LargeRowsThatHaveLeaders) {
  for (const Items items : kAllItems) {
    for (const uint32_t k : {1U, 31U, kThresholds.leaders_max_k}) {
      check({2, 524'289, k}, DType::float32, items,
            {k == 31 ? Order::ascending : Order::descending});
    }
  }
}

TEST_P(ArgsortShapes, LargeBatchesOfAClassifiersScores) {
  check_property([&] {
    SortCase scores = draw_case({draw(1, 40), 4 * draw(32, 256)}, 1);
    scores.dtype = DType::float32;
    scores.k = draw(1, 16);
    require_match(scores);
  });
}

TEST_P(ArgsortShapes, LargeRowsOfAMillion) {
  check({1, 1'100'000, 1'100'000}, DType::float32, Items::normal, {.softmax = true});
  for (const uint32_t k : {1, 5, 17, 100}) {  // Each has another size of group.
    check({1, 2'200'001, k}, DType::float32, Items::normal);
    check({1, 2'200'001, k}, DType::int16, Items::rising, {Order::descending});
  }
  // Long enough for the groups' minima to be narrowed in their turn.
  check({2, 2'200'001, 300}, DType::float32, Items::normal, {Order::descending});
  check({1, 1'100'001, 2048}, DType::uint8, Items::rising, {Order::descending});
}

}  // namespace
}  // namespace cudatensor::test
