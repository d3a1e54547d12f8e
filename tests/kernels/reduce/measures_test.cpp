#include "kernels/reduce/measures.hpp"

#include <omp.h>

#include "tests/kernels/reduce/fixture.hpp"
#include "tests/kernels/reduce/scene.hpp"
#include "tests/support/property.hpp"

namespace cudatensor::test {
namespace {

using testing::ElementsAre;

constexpr DType kImageTypes[] = {DType::uint8, DType::uint16, DType::float16, DType::bfloat16,
                                 DType::float32};

double top_of(DType dtype) { return is_float(dtype) ? 1 : dtype == DType::uint8 ? 255 : 65535; }

Scene noise(DType dtype, const Shape& shape, bool is_interleaved, std::mt19937_64 engine,
            bool has_specials = false) {
  return {dtype, shape, is_interleaved, [&](int64_t /*x*/, int64_t /*y*/) -> double {
            if (has_specials && is_float(dtype) && engine() % 500 == 0)
              return std::array{NAN, INFINITY, -INFINITY}[engine() % 3];
            // Black and white are common, as the sums' widths need.
            return top_of(dtype) *
                   std::clamp(static_cast<double>(engine() % 3001) / 1000 - 1, 0., 1.);
          }};
}

Scene draw_scene() {
  // Rows of whole vectors, which the GPU reads differently; and at times a long table of patches.
  const int width = draw_flag() ? 16 * draw(1, 4) : draw(1, 40);
  const int height = draw(1, 24);
  const Shape shape{draw_from({1, 2, 3, 3, 70}), draw_from({1, 3, 3, 4}), height, width};
  const DType dtype = kImageTypes[draw(0, 4)];
  const bool is_interleaved = draw_flag();
  const bool has_specials = draw(0, 3) == 0;
  Scene scene = noise(dtype, shape, is_interleaved, draw_engine(), has_specials);
  std::mt19937_64 engine = draw_engine();
  const auto below = [&](int limit) { return static_cast<int>(engine() % limit); };
  for (Coverage& coverage : scene.coverage) {
    const int x = below(width / 2 + 1) * below(2);
    const int y = below(height / 2 + 1);
    if (below(2) == 0)
      coverage.content = {x, y, width - x - below(2) * below(width - x + 1), height - y};
    for (int holes = below(4); holes > 0; --holes)
      coverage.holes.push_back({below(width) - 2, below(height) - 2, below(12), below(8)});
  }
  return scene;
}

/// Several blocks and pieces for each plane, and rows longer than the CPU takes at once.
std::vector<Scene> large_scenes() {
  std::vector<Scene> scenes;
  for (const DType dtype : kImageTypes) {
    for (const auto& [width, is_interleaved] :
         {std::pair{1104, false}, {1104, true}, {1031, false}}) {
      scenes.push_back(noise(dtype, {2, width == 1104 ? 3 : 1, 67, width}, is_interleaved,
                             std::mt19937_64(scenes.size())));
      scenes.back().coverage[1] = {{3, 1, width - 5, 65}, {{500, 60, 41, 3}}};
    }
  }
  return scenes;
}

bool is_near(double found, double expected) {
  if (std::isnan(expected)) return std::isnan(found);
  return found == expected || std::abs(found - expected) <= 1e-12 * expected;
}

class Measure : public ReduceFixture {
 protected:
  DeviceTensor<std::byte, 1> upload(const Scene& scene) const {
    DeviceTensor<std::byte, 1> memory({std::ssize(scene.bytes)}, stream());
    copy_bytes(scene.bytes.data(), memory.data(), scene.bytes.size(), stream());
    stream().synchronize();
    return memory;
  }

  DeviceTensor<double, 2> poisoned(const Scene& scene) const {
    return to_device(std::vector<double>(scene.images() * scene.channels(), -1),
                     {scene.images(), scene.channels()});
  }

  std::vector<double> sharpness_of(const Scene& scene) const {
    auto result = poisoned(scene);
    sharpness(scene.view(upload(scene).data()), scene.coverage, result.view(), stream());
    return to_host(result);
  }

  template <class T>
  std::vector<int64_t> histogram_of(const std::vector<T>& items, const HistogramRange& range,
                                    int bins) const {
    auto counts = to_device(std::vector<int64_t>(bins, -1), {bins});
    histogram(to_device(items, {std::ssize(items)}).view(), 0, range, counts.view(), stream());
    return to_host(counts);
  }

  // Each of these is empty if the backend agrees with the reference.

  std::string histogram_errors(const Scene& scene, int bins, bool clamps) const {
    const double top = top_of(scene.view(nullptr).dtype());
    std::vector<HistogramRange> ranges = {
        {0, top, clamps}, {0.1 * top, 0.7 * top, clamps}, {-top, top, clamps}, {0.5, 3, clamps}};
    ranges.resize(scene.channels());
    auto counts = to_device(std::vector<int64_t>(scene.images() * scene.channels() * bins, -1),
                            {scene.images(), scene.channels(), bins});
    const auto memory = upload(scene);
    image_histogram(scene.view(memory.data()), scene.coverage, ranges, counts.view(), stream());
    const std::vector<int64_t> found = to_host(counts);
    return first_error(scene, [&](int64_t plane, int64_t image, int64_t c) {
      const auto expected = naive_histogram(scene.pixels(image, c, image), ranges[c], bins);
      return std::equal(expected.begin(), expected.end(), found.begin() + plane * bins);
    });
  }

  std::string sharpness_errors(const Scene& scene) const {
    const std::vector<double> found = sharpness_of(scene);
    return first_error(scene, [&](int64_t plane, int64_t image, int64_t c) {
      return is_near(found[plane], naive_variance(scene.laplacians(image, c)));
    });
  }

  /// Each image follows the one before it, and is then compared with its own copy.
  std::string motion_errors(const Scene& scene) const {
    const double top = top_of(scene.view(nullptr).dtype());
    std::vector<double> thresholds = {0.1 * top, 0, top, 0.5 * top};
    thresholds.resize(scene.channels());
    const auto memory = upload(scene);
    DeviceTensor<std::byte, 1> copies(memory.sizes(), stream());
    const auto run = [&](const std::vector<MotionLink>& links) {
      auto difference = poisoned(scene);
      auto changed = poisoned(scene);
      motion(scene.view(memory.data()), scene.coverage, links, thresholds,
             {difference.view(), changed.view()}, stream());
      return std::pair{to_host(difference), to_host(changed)};
    };
    std::vector<MotionLink> onward(scene.images());
    std::vector<MotionLink> to_copy(scene.images());
    for (int64_t i = 0; i < scene.images(); ++i) {
      if (i > 0) onward[i].previous = memory.data() + (i - 1) * scene.image_bytes();
      to_copy[i].previous = onward[i].copy = copies.data() + i * scene.image_bytes();
    }
    const auto from_previous = run(onward);
    const auto from_copy = run(to_copy);

    return first_error(scene, [&](int64_t plane, int64_t image, int64_t c) {
      const auto agrees = [&](const auto& found, int64_t other) {
        std::vector<double> distances =
            other >= 0 ? scene.pixels(image, c, other) : std::vector<double>();
        std::vector<double> flags = scene.pixels(image, c, image);
        flags.resize(distances.size());
        for (size_t i = 0; i < distances.size(); ++i) {
          distances[i] = std::abs(distances[i] - flags[i]);
          flags[i] = distances[i] > thresholds[c] ? 1 : 0;
        }
        return is_near(found.first[plane], naive_mean(distances)) &&
               is_near(found.second[plane], naive_mean(flags));
      };
      return agrees(from_previous, image - 1) && agrees(from_copy, image);
    });
  }

  std::string nine_errors(const Scene& scene) const {
    return errors(scene.view(scene.bytes.data()), scene.coverage);
  }

 private:
  template <class IsRight>
  static std::string first_error(const Scene& scene, IsRight is_right) {
    for (int64_t plane = 0; plane < scene.images() * scene.channels(); ++plane) {
      if (is_right(plane, plane / scene.channels(), plane % scene.channels())) continue;
      const AnyConstTensor view = scene.view(nullptr);
      return concat("plane ", plane, " of ", view.dtype(), view.shape(), " by ", view.strides());
    }
    return {};
  }
};
TEST_ON_BOTH_BACKENDS(Measure);

TEST_P(Measure, TheNineLeaveOutHoles) {
  check_property([&] { RC_ASSERT(nine_errors(draw_scene()) == std::string()); });
}

TEST_P(Measure, HistogramMatchesTheReference) {
  check_property([&] {
    const Scene scene = draw_scene();
    const int bins = draw_from({1, 2, 10, 255, 256, 2048, 2049});
    const bool clamps = draw_flag();
    RC_ASSERT(histogram_errors(scene, bins, clamps) == std::string());
  });
}

TEST_P(Measure, SharpnessMatchesTheReference) {
  check_property([&] { RC_ASSERT(sharpness_errors(draw_scene()) == std::string()); });
}

TEST_P(Measure, MotionMatchesTheReference) {
  check_property([&] { RC_ASSERT(motion_errors(draw_scene()) == std::string()); });
}

TEST_P(Measure, LargeImagesMatchTheReference) {
  for (const Scene& scene : large_scenes()) {
    EXPECT_EQ(nine_errors(scene), "");
    EXPECT_EQ(histogram_errors(scene, 100, false), "");
    EXPECT_EQ(sharpness_errors(scene), "");
    EXPECT_EQ(motion_errors(scene), "");
  }
}

TEST_P(Measure, ItemsOnAndBesideEachEdgeGetNumPysBin) {
  for (const HistogramRange range : {HistogramRange{0, 1}, {-2.1179, 2.2489}, {1e9, 1e9 + 0.7}}) {
    for (const int bins : {1, 7, 10, 1000, kMaxBins}) {
      std::vector<double> items = {NAN, INFINITY, -INFINITY, 1e300};
      for (const double edge : edges_of(range, bins)) {
        items.insert(items.end(),
                     {std::nextafter(edge, -HUGE_VAL), edge, edge, std::nextafter(edge, HUGE_VAL)});
      }
      EXPECT_TRUE(histogram_of(items, range, bins) == naive_histogram(items, range, bins))
          << bins << " bins from " << range.low;
    }
  }
}

TEST_P(Measure, HistogramTakesEveryType) {
  for (size_t i = 0; i < kDTypeCount; ++i) {
    visit_dtype(static_cast<DType>(i), [&](auto item) {
      using T = decltype(item);
      std::vector<T> items(32, T(5));
      items[3] = T(0);
      items[30] = T(100);
      items[31] = std::is_unsigned_v<T> ? T(101) : T(-100);
      EXPECT_THAT(histogram_of(items, {-100, 100}, 4),
                  ElementsAre(std::is_unsigned_v<T> ? 0 : 1, 0, 30, 1))
          << dtype_of<T>();
    });
  }
}

TEST_P(Measure, SharpnessNeitherCancelsNorWraps) {
  const Scene bowl(DType::float32, {1, 1, 64, 64}, false, [](int64_t x, int64_t y) {
    return 1000 * (x * x + y * y) + (x == 9 && y == 9);
  });
  EXPECT_EQ(sharpness_errors(bowl), "");
  for (const DType dtype : {DType::uint8, DType::uint16}) {
    const double top = top_of(dtype);
    const Scene checkers(dtype, {1, 1, 10, 2064}, false,
                         [&](int64_t x, int64_t y) { return (x + y) % 2 * top; });
    EXPECT_THAT(sharpness_of(checkers), ElementsAre(16 * top * top));
  }
}

TEST_P(Measure, SharpnessHasTheSameBitsWithAnyNumberOfThreads) {
  const Scene scene = noise(DType::float32, {1, 3, 400, 512}, false, std::mt19937_64(1));
  const std::vector<double> first = sharpness_of(scene);
  const int usual = omp_get_max_threads();
  for (const int threads : {1, 3}) {
    omp_set_num_threads(threads);
    EXPECT_EQ(sharpness_of(scene), first);
  }
  omp_set_num_threads(usual);
}

TEST_P(Measure, SaysWhatIsWrongWithItsArguments) {
  const Scene scene = noise(DType::uint8, {1, 3, 4, 4}, false, std::mt19937_64(1));
  const auto memory = upload(scene);
  const AnyConstTensor images = scene.view(memory.data());
  auto result = poisoned(scene);
  const auto move = [&](const std::vector<MotionLink>& links, const std::vector<double>& limits) {
    return [&, links, limits] {
      motion(images, scene.coverage, links, limits, {result.view(), result.view()}, stream());
    };
  };
  EXPECT_THAT(move({}, {0, 0, 0}), FailsWith("motion: there are 0 links for 1 images"));
  EXPECT_THAT(move({MotionLink{}}, {0}), FailsWith("1 thresholds for 3 channels"));
  EXPECT_THAT(move({MotionLink{}}, {0, -1, 0}), FailsWith("a threshold is -1"));
  const AnyConstTensor signed_images(images.data(), DType::int8, images.shape());
  EXPECT_THAT([&] { sharpness(signed_images, scene.coverage, result.view(), stream()); },
              FailsWith("sharpness: the images are int8"));
  EXPECT_THAT(([&] {
                histogram_of<float>({1}, {1, 1}, 4);
              }),
              FailsWith("histogram: the range from 1 to 1"));
  EXPECT_THAT([&] { histogram_of<float>({1}, {}, kMaxBins + 1); }, FailsWith("limit of 65536"));
}

class MeasureOnGpu : public Measure {};
TEST_ON_CUDA(MeasureOnGpu);

TEST_P(MeasureOnGpu, DoesNotWaitForTheStream) {
  const Scene scene = noise(DType::uint8, {100, 1, 32, 32}, false, std::mt19937_64(1));
  const auto memory = upload(scene);
  const AnyConstTensor images = scene.view(memory.data());
  auto result = poisoned(scene);
  DeviceTensor<int64_t, 3> counts({100, 1, 16}, stream());
  const auto measure = [&] {
    image_histogram(images, scene.coverage, {{0, 255}}, counts.view(), stream());
    sharpness(images, scene.coverage, result.view(), stream());
    motion(images, scene.coverage, std::vector<MotionLink>(100), {0},
           {result.view(), result.view()}, stream());
  };
  measure();
  delay(stream(), std::chrono::milliseconds(200));
  const Event delayed = stream().record();
  measure();
  EXPECT_FALSE(delayed.is_done());
}

TEST(Coverage, AMaskTakesEveryPixelThatItTouches) {
  Coverage letterbox{{0, 140, 640, 360}};
  const Affine to_frame = {3, 0, 0, 0, 3, -420};
  letterbox.mask({30, 3, 60, 6}, to_frame);
  letterbox.mask({2, 1079, 2, 50}, to_frame);
  letterbox.mask({1920, 0, 9, 9}, to_frame);
  EXPECT_THAT(letterbox.holes, ElementsAre(Rect{10, 141, 20, 2}, Rect{0, 499, 2, 1}));
  EXPECT_THAT(([&] { letterbox.mask({0, 0, 1, 1}, {}); }), FailsWith("no inverse"));
}

}  // namespace
}  // namespace cudatensor::test
