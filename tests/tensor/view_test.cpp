#include <numeric>

#include "tensor/any_tensor.hpp"
#include "tests/support/backend.hpp"

namespace cudatensor::test {
namespace {

class View : public testing::Test {
 protected:
  View() { std::iota(items.begin(), items.end(), 0); }

  std::vector<int32_t> items = std::vector<int32_t>(24);
  Tensor<int32_t, 3> view{items.data(), {2, 3, 4}};
};

static_assert(std::is_trivially_copyable_v<Tensor<float, 4>>);
static_assert(std::is_convertible_v<Tensor<float, 2>, AnyConstTensor>);
static_assert(!std::is_convertible_v<Tensor<const float, 2>, AnyTensor>);

TEST_F(View, IndexesInCOrder) {
  EXPECT_EQ(view[1][2][3], 23);
  view[1][0][1] = -1;
  EXPECT_EQ(items[13], -1);
  EXPECT_EQ(view.count(), 24);
}

TEST_F(View, SlicesAndSwapsAxes) {
  const auto odd_columns = view.slice(2, 1, 4, 2);
  EXPECT_EQ(odd_columns.size(2), 2);
  EXPECT_EQ(odd_columns[1][1][1], 19);
  EXPECT_EQ(view.swap_axes(0, 2)[3][1][0], 7);
}

TEST_F(View, KnowsWhetherItIsContiguous) {
  EXPECT_TRUE(view.is_contiguous());
  EXPECT_TRUE(view.slice(0, 1, 2).slice(1, 0, 2).is_contiguous());
  EXPECT_TRUE(view.slice(2, 0, 0).is_contiguous());
  EXPECT_FALSE(view.slice(1, 0, 2).is_contiguous());
  EXPECT_FALSE(AnyTensor(view.swap_axes(1, 2)).is_contiguous());
}

TEST_F(View, RefusesASliceOutsideIt) {
  EXPECT_THAT([&] { view.slice(1, 2, 4); }, FailsWith("slice: 2 to 4"));
  EXPECT_THAT([&] { AnyTensor(view).slice(3, 0, 1); }, FailsWith("shape [2,3,4]"));
}

TEST_F(View, KeepsItsTypeAtRunTime) {
  const AnyTensor any = view;
  EXPECT_EQ(any.dtype(), DType::int32);
  EXPECT_EQ((any.permute({2, 0, 1}).as<int32_t, 3>()[3][1][0]), 15);
  EXPECT_EQ((any.slice(0, 1, 2).reshape({12}).as<int32_t, 1>()[2]), 14);
  EXPECT_THAT(([&] { any.as<float, 3>(); }), FailsWith("got int32[2,3,4]"));
  EXPECT_THAT([&] { any.slice(2, 0, 2).reshape({12}); }, FailsWith("not contiguous"));
  EXPECT_THAT(([&] { any.permute({0, 1, 1}); }), FailsWith("each of 3 axes once"));
}

TEST(Shape, RefusesWhatItCannotAddress) {
  EXPECT_THAT(([] { Shape({1, 1, 1, 1, 1, 1, 1, 1, 1}); }), FailsWith("limit of 8"));
  EXPECT_THAT(([] { Shape({1LL << 40, 1LL << 40}).count(); }), FailsWith("too many items"));
  EXPECT_THAT(([] { Shape({2, -1}).count(); }), FailsWith("negative"));
}

TEST(DType, NamesRoundTrip) {
  for (size_t i = 0; i < kDTypeCount; ++i) {
    const auto dtype = static_cast<DType>(i);
    EXPECT_EQ(dtype_named(name_of(dtype)), dtype);
  }
  EXPECT_EQ(dtype_named("bfloat16"), dtype_of<BFloat16>());
  EXPECT_EQ(dtype_named("int4"), std::nullopt);
}

}  // namespace
}  // namespace cudatensor::test
