#include "tensor/half.hpp"

#include <gtest/gtest.h>

#include <cmath>

namespace cudatensor {
namespace {

template <class Half>
class HalfTest : public testing::Test {};
using HalfTypes = testing::Types<Float16, BFloat16>;
TYPED_TEST_SUITE(HalfTest, HalfTypes);

TYPED_TEST(HalfTest, EveryValueSurvivesAFloat) {
  for (uint32_t bits = 0; bits <= 0xffff; ++bits) {
    const float value = bit_cast<TypeParam>(static_cast<uint16_t>(bits));
    if (std::isnan(value)) {
      ASSERT_TRUE(std::isnan(float{TypeParam(value)})) << bits;
    } else {
      ASSERT_EQ(TypeParam(value).bits, bits);
    }
  }
}

TYPED_TEST(HalfTest, RoundsToNearestAndTiesToEven) {
  for (uint16_t bits = 0;; ++bits) {
    const float low = bit_cast<TypeParam>(bits);
    const float high = bit_cast<TypeParam>(static_cast<uint16_t>(bits + 1));
    if (std::isinf(high)) break;
    const float middle = low + (high - low) / 2;
    ASSERT_EQ(TypeParam(middle).bits, bits + bits % 2);
    ASSERT_EQ(TypeParam(std::nextafter(middle, low)).bits, bits);
    ASSERT_EQ(TypeParam(std::nextafter(middle, high)).bits, bits + 1);
  }
}

TEST(Half, KnownValues) {
  EXPECT_EQ(Float16(1.0F).bits, 0x3c00);
  EXPECT_EQ(Float16(-0x1p-24F).bits, 0x8001);
  EXPECT_EQ(Float16(65519.0F).bits, 0x7bff);
  EXPECT_EQ(Float16(65520.0F).bits, 0x7c00);
  EXPECT_EQ(BFloat16(-2.0F).bits, 0xc000);
}

}  // namespace
}  // namespace cudatensor
