#include <omp.h>

#include <cmath>
#include <limits>
#include <random>

#include "tests/kernels/reduce/fixture.hpp"
#include "tests/support/property.hpp"

namespace cudatensor::test {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr int kSeveralParts = 70'001;  // Of any type, on either backend.
constexpr int kOneBlock = 32'768;      // The most that a GPU gives to one block, of few planes.

class Reduce : public ReduceFixture {};
TEST_ON_BOTH_BACKENDS(Reduce);

enum class Data { spread, ties, last_bits, special };

template <class T>
T random_item(Data data, std::mt19937_64& engine) {
  const uint64_t bits = engine();
  if constexpr (std::is_integral_v<T>) {
    if (data == Data::ties) return static_cast<T>(bits % 3);
    if (data == Data::last_bits) return static_cast<T>(std::numeric_limits<T>::max() - bits % 3);
    if (data == Data::special) return static_cast<T>(std::numeric_limits<T>::min() + bits % 2);
    return static_cast<T>(bits);
  } else {
    using Bits = std::conditional_t<sizeof(T) == 2, uint16_t,
                                    std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>;
    if (data == Data::ties) return T(std::array{-0.0F, 0.0F, 1.0F}[bits % 3]);
    if (data == Data::last_bits) return bit_cast<T, Bits>(bit_cast<Bits>(T(1000.1F)) + bits % 3);
    if (data == Data::special && bits % 300 < 3) {
      return T(std::array{NAN, kInfinity, -kInfinity}[bits % 3]);
    }
    return T(std::normal_distribution<double>(1, 100)(engine));
  }
}

/// Host memory of random items.
class RandomItems {
 public:
  RandomItems(DType dtype, int64_t count, Data data, std::mt19937_64 engine = std::mt19937_64(1))
      : dtype_(dtype), bytes_(count * size_of(dtype)) {
    visit_dtype(dtype, [&](auto item) {
      auto* items = reinterpret_cast<decltype(item)*>(bytes_.data());
      std::generate_n(items, count, [&] { return random_item<decltype(item)>(data, engine); });
    });
  }

  static RandomItems drawn(int64_t count) {
    const auto dtype = static_cast<DType>(draw(0, kDTypeCount - 1));
    const auto data = static_cast<Data>(draw(0, 3));
    return {dtype, count, data, draw_engine()};
  }

  AnyConstTensor view(const Shape& shape, int64_t offset = 0) const {
    return {bytes_.data() + offset * size_of(dtype_), dtype_, shape};
  }

 private:
  DType dtype_;
  std::vector<std::byte> bytes_;
};

Rect draw_rect(int width, int height) {
  const int x = draw_flag() ? 0 : draw(0, width);
  const int y = draw_flag() ? 0 : draw(0, height);
  return {x, y, draw_flag() ? width - x : draw(0, width - x),
          draw_flag() ? height - y : draw(0, height - y)};
}

TEST_P(Reduce, GivesAllNineOfARow) {
  const Nine nine = checked<float>({4, 2, 9, 4, 2, 9, 5, 5});
  EXPECT_EQ(mismatch({nine}, {{8, 40, 252, 5, std::sqrt(6.5), 2, 9, 1, 2}}, DType::float32), "");
}

TEST_P(Reduce, MatchesTheReferenceOnAnyShapeAndAxis) {
  check_property([&] {
    const Shape shape{draw(0, 6), draw(1, 4), draw(1, 9), draw(0, draw_from({3, 40, 700}))};
    const int offset = draw(0, 15);
    const auto items = RandomItems::drawn(shape.count() + offset);
    RC_ASSERT(errors(items.view(shape, offset), draw(0, 4)) == "");
  });
}

TEST_P(Reduce, MatchesTheReferenceOnStridedViews) {
  check_property([&] {
    const Shape shape{draw(1, 5), draw(1, 40), draw(1, 40), draw(1, 5)};
    const auto items = RandomItems::drawn(shape.count());
    Shape order{0, 1, 2, 3};
    std::shuffle(&order[0], &order[0] + 4, draw_engine());
    const int cut = draw(0, 3);
    const int begin = draw(0, static_cast<int>(shape[cut]) - 1);
    RC_ASSERT(errors(items.view(shape).slice(cut, begin, shape[cut]).permute(order), 2) == "");
  });
}

TEST_P(Reduce, MatchesTheReferenceOnAnyContentAndLayout) {
  for (const bool is_planar : {true, false}) {
    check_property([&] {
      const int images = draw(1, 3);
      const int channels = draw_from({1, 2, 3, 3, 3, 4});
      const int height = draw(1, draw_from({3, 90}));
      const int width = draw_flag() ? 16 * draw(1, 20) : draw(1, 300);
      const int pitch = width + draw_from({0, 0, 1, 16});
      const int offset = draw_flag() ? 0 : draw(0, 15);
      const auto items = RandomItems::drawn(images * channels * height * pitch + offset);
      const auto view =
          is_planar ? items.view({images, channels, height, pitch}, offset)
                    : items.view({images, height, pitch, channels}, offset).permute({0, 3, 1, 2});
      std::vector<Rect> content(images);
      for (Rect& rect : content) rect = draw_rect(width, height);
      RC_ASSERT(errors(view.slice(3, 0, width), content) == "");
    });
  }
}

TEST_P(Reduce, MergesThePartsOfEveryType) {
  const std::vector<Rect> content = {{0, 1, 401, 179}, {3, 0, 390, 180}, {7, 9, 300, 2}, {}};
  for (size_t type = 0; type < kDTypeCount; ++type) {
    const auto data = type % 2 == 0 ? Data::last_bits : Data::spread;
    const RandomItems items(static_cast<DType>(type), 4 * 3 * 180 * 401, data);
    EXPECT_EQ(errors(items.view({4, 1, 180, 401}), content), "");
    EXPECT_EQ(errors(items.view({4, 180, 401, 3}).permute({0, 3, 1, 2}), content), "");
  }
}

TEST_P(Reduce, WholePlanesOfEveryTypeOnBothSidesOfOneBlock) {
  for (size_t type = 0; type < kDTypeCount; ++type) {
    for (const Data data : {Data::spread, Data::ties, Data::last_bits, Data::special}) {
      const RandomItems items(static_cast<DType>(type), 2 * (kOneBlock + 1), data);
      for (const int length : {1, 65, 1024, 1025, 8193, kOneBlock, kOneBlock + 1})
        EXPECT_EQ(errors(items.view({2, length}), 1), "") << length;
    }
  }
}

TEST_P(Reduce, ManyWholePlanesShareTheMultiprocessors) {
  for (const auto& [planes, length] : {std::pair(32, 2 * kOneBlock), {300, 4099}, {1000, 2050}}) {
    const RandomItems items(DType::float32, int64_t{planes} * length, Data::last_bits);
    EXPECT_EQ(errors(items.view({planes, length}), 1), "") << planes;
  }
}

TEST_P(Reduce, EachOfManyImagesHasItsOwnContent) {
  const RandomItems items(DType::uint8, 1024 * 6 * 40, Data::spread);
  std::vector<Rect> content(1024);
  for (int i = 0; i < 1024; ++i) content[i] = {i % 11, i % 3, i % 29, i % 4};
  EXPECT_EQ(errors(items.view({1024, 1, 6, 40}), content), "");
}

TEST_P(Reduce, LeavesOutThePadding) {
  std::vector<uint8_t> letterboxed(640 * 640, 114);
  std::fill_n(letterboxed.begin() + 140 * 640, 360 * 640, 0);
  const Nine nine =
      run(view_of(letterboxed, {1, 1, 640, 640}), std::vector{Rect{0, 140, 640, 360}})[0];
  EXPECT_EQ(nine.count, 640 * 360);
  EXPECT_EQ(nine.mean, 0);
  EXPECT_EQ(nine.max, 0);
  EXPECT_EQ(nine.argmax, 140 * 640);
}

TEST_P(Reduce, NoItemsHaveNoMeanAndNoIndex) {
  const Nine nine = checked<float>({});
  EXPECT_EQ(nine.count, 0);
  EXPECT_TRUE(std::isnan(nine.mean));
  EXPECT_EQ(nine.argmin, -1);
}

TEST_P(Reduce, ReadsBackwardsAndBroadcastViews) {
  const auto items = to_device<int32_t>({1, 7, 7, 2}, {4});
  const Nine nine = run_in_place({items.data() + 3, DType::int32, {5, 4}, {0, -1}}, 0).read()[0];
  EXPECT_EQ(nine.sum, 5 * 17);
  EXPECT_EQ(nine.argmin, 3);
  EXPECT_EQ(nine.argmax, 1);
}

TEST_P(Reduce, SumsOfLargePlanesDoNotWrap) {
  const std::vector<uint8_t> bytes(3840 * 2160, 255);
  EXPECT_EQ(run(view_of(bytes, {2160, 3840}), 0)[0].sum, 2'115'072'000);
  EXPECT_EQ(checked(std::vector<uint16_t>(1920 * 1080, 65535)).sum, 135'893'376'000);
}

TEST_P(Reduce, SumsOfWideIntegersAreExact) {
  EXPECT_EQ(checked(std::vector<int32_t>(8, INT32_MAX)).sum, 17'179'869'176);
  EXPECT_EQ(checked(std::vector<int32_t>(8, INT32_MIN)).sumsq, 0x1p65);
  EXPECT_EQ(checked<int64_t>({INT64_MAX, INT64_MAX, 5, INT64_MIN, INT64_MIN}).sum, 3);
  EXPECT_EQ(checked(std::vector<uint64_t>(4, uint64_t{1} << 63)).sum, 0x1p65);
}

TEST_P(Reduce, TheVarianceDoesNotCancel) {
  const auto by_turns = [&](auto low) {
    std::vector items(2 * kSeveralParts, low);
    for (size_t i = 1; i < items.size(); i += 2) items[i] += 1;
    const Nine nine = checked(items);
    EXPECT_NEAR(nine.std, 0.5, 1e-15) << low;
    return nine;
  };
  EXPECT_EQ(by_turns(10000.0F).mean, 10000.5);
  by_turns(0x1p52);
  by_turns(UINT32_MAX - 1);
  by_turns(int64_t{1} << 62);
  by_turns(UINT64_MAX - 1);
}

TEST_P(Reduce, AnOutlierInFrontDoesNotSpoilTheVariance) {
  for (const int count : {kOneBlock - 1, 1'000'000}) {
    std::vector<float> items(count, 10000.1F);
    items.front() = -0.3F;
    const double expected = (double{10000.1F} + 0.3F) * std::sqrt(count - 1.0) / count;
    EXPECT_NEAR(checked(items).std, expected, 1e-11 * expected);
  }
}

TEST_P(Reduce, AConstantHasNoDeviationAtAll) {
  for (const int count : {kOneBlock - 1, kSeveralParts}) {
    EXPECT_EQ(checked(std::vector(count, 0.1)).std, 0);
    EXPECT_EQ(checked(std::vector(count, 1e200)).std, 0);
    EXPECT_EQ(checked(std::vector(count, 0.1F)).std, 0);
    EXPECT_EQ(checked(std::vector(count, Float16(0.1F))).std, 0);
    EXPECT_EQ(checked(std::vector(count, BFloat16(3e38F))).std, 0);
    EXPECT_EQ(checked(std::vector(count, INT64_MAX)).std, 0);
  }
}

TEST_P(Reduce, TheFirstNaNIsBothExtremes) {
  std::vector<float> items(kSeveralParts, 1);
  items[5] = -kInfinity;
  items[6] = kInfinity;
  items[40'003] = items[40'001] = items[70'000] = NAN;
  const Nine nine = checked(items);
  EXPECT_TRUE(std::isnan(nine.min) && std::isnan(nine.max) && std::isnan(nine.sum));
  EXPECT_EQ(nine.argmin, 40'001);
  EXPECT_EQ(nine.argmax, 40'001);
}

TEST_P(Reduce, InfinitiesPropagateAsInNumPy) {
  for (const auto& items : {std::vector{kInfinity, 1.0F}, {1, kInfinity}, {kInfinity, kInfinity}}) {
    const Nine nine = checked(items);
    EXPECT_EQ(nine.sum, kInfinity);
    EXPECT_EQ(nine.mean, kInfinity);
    EXPECT_TRUE(std::isnan(nine.std));
  }
  const Nine both = checked<double>({0, kInfinity, -kInfinity});
  EXPECT_TRUE(std::isnan(both.sum));
  EXPECT_EQ(both.sumsq, kInfinity);
  EXPECT_EQ(both.argmin, 2);
  EXPECT_EQ(run(view_of<double>({1e200, -1e200}, {2}), 0)[0].std, kInfinity);
}

TEST_P(Reduce, ZerosOfEitherSignTie) {
  std::vector<float> items(100, -0.0F);
  items.front() = 0;
  const Nine nine = checked(items);
  EXPECT_EQ(nine.argmin, 0);
  EXPECT_FALSE(std::signbit(nine.min));
}

TEST_P(Reduce, GivesTheSameBitsEachTimeOnAnyNumberOfThreads) {
  const RandomItems items(DType::float64, 5 * kSeveralParts, Data::spread);
  DeviceTensor<double, 1> row({5 * kSeveralParts}, stream());
  copy(items.view({row.count()}), row.view(), stream());
  const std::vector<std::byte> first = run_in_place(row.view(), 0).bytes();
  const int usual = omp_get_max_threads();
  for (const int threads : {1, 3, 7, usual}) {
    omp_set_num_threads(threads);
    EXPECT_EQ(run_in_place(row.view(), 0).bytes(), first);
  }
}

TEST_P(Reduce, LargeNumberOfTinyRows) {
  const RandomItems items(DType::float32, 1'000'003 * 3, Data::spread);
  EXPECT_EQ(errors(items.view({1'000'003, 3}), 1), "");
}

TEST_P(Reduce, LargeRowHasIndicesPast32Bits) {
  // Rows that overlap make 2^31 items and more from little memory; only the last reaches the end.
  constexpr int64_t kWidth = int64_t{1} << 20;
  constexpr int64_t kHeight = 2050;
  std::vector<uint8_t> items(kWidth + kHeight - 1, 200);
  items.back() = 201;
  const Nine nine = run({items.data(), DType::uint8, {kHeight, kWidth}, {1, 1}}, 0)[0];
  EXPECT_EQ(nine.count, kWidth * kHeight);
  EXPECT_EQ(nine.sum, 200 * kWidth * kHeight + 1);
  EXPECT_EQ(nine.argmax, kWidth * kHeight - 1);
}

class ReduceOnGpu : public ReduceFixture {};
TEST_ON_CUDA(ReduceOnGpu);

TEST_P(ReduceOnGpu, LargeDenseRow) {
  constexpr int64_t kLength = (int64_t{1} << 32) + 77;
  DeviceTensor<int8_t, 1> row({kLength}, stream());
  zero_bytes(row.data(), kLength, stream());
  const int8_t ending[] = {-9, 4};
  copy_bytes(ending, row.data() + kLength - 2, 2, stream());
  const Nine nine = run_in_place(row.view(), 0).read()[0];
  EXPECT_EQ(nine.count, kLength);
  EXPECT_EQ(nine.sum, -5);
  EXPECT_EQ(nine.argmin, kLength - 2);
  EXPECT_EQ(nine.argmax, kLength - 1);
}

TEST_P(ReduceOnGpu, DoesNotWaitForTheStream) {
  const auto images = to_device(std::vector<float>(100 * 200 * 200, 1), {100, 1, 200, 200});
  const std::vector content(100, Rect{0, 0, 200, 200});
  const Results results = run_in_place(images.view(), content);
  delay(stream(), std::chrono::milliseconds(200));
  const Event delayed = stream().record();
  image_statistics(images.view(), covering(content), results.views(), stream());
  EXPECT_FALSE(delayed.is_done());
}

TEST_P(Reduce, SaysWhatIsWrongWithItsArguments) {
  const auto items = to_device(std::vector<float>(120), {2, 3, 4, 5});
  const AnyConstTensor images = items.view();
  const Results results(DType::float32, {2, 3}, stream());
  const auto over_axis = [&](const AnyConstTensor& input, int axis, const Statistics& to) {
    return [=, this] { statistics(input, axis, to, stream()); };
  };
  const auto over_content = [&](const AnyConstTensor& input, const std::vector<Rect>& content) {
    return [=, this, to = results.views()] {
      image_statistics(input, covering(content), to, stream());
    };
  };
  Statistics wrong = results.views();
  EXPECT_THAT(over_axis(images, 5, wrong), FailsWith("statistics: the axis is 5"));
  EXPECT_THAT(over_axis(images, 1, wrong), FailsWith("count must be int64[2], and is int64[2,3]"));
  wrong.max = wrong.sum;
  EXPECT_THAT(over_axis(images, 2, wrong), FailsWith("max must be float32[2,3]"));
  wrong.mean = wrong.mean.reshape({3, 2}).permute({1, 0});
  EXPECT_THAT(over_axis(images, 2, wrong), FailsWith("mean must be contiguous"));

  const Results one(DType::float32, {}, stream());
  EXPECT_THAT(over_axis(images.permute({3, 2, 1, 0}), 0, one.views()),
              FailsWith("copy the tensor"));
  const AnyConstTensor endless(items.data(), DType::float32, {int64_t{1} << 32}, {0});
  EXPECT_THAT(over_axis(endless, 0, one.views()), FailsWith("limit of 8 GiB"));

  EXPECT_THAT(over_content(images.reshape({6, 20}), {}),
              FailsWith("image_statistics: images must"));
  EXPECT_THAT(over_content(images, {{}}), FailsWith("1 rectangles for 2 images"));
  EXPECT_THAT(over_content(images, {{}, {1, 0, 5, 4}}), FailsWith("1,0,5,4 does not fit"));
  EXPECT_THAT(over_content(images, {{0, -1, 2, 2}, {}}), FailsWith("an image of 5x4"));
}

}  // namespace
}  // namespace cudatensor::test
