#include <fstream>
#include <nlohmann/json.hpp>
#include <random>
#include <span>

#include "kernels/resize/unpack.hpp"
#include "tests/kernels/resize/fixture.hpp"

namespace cudatensor::test {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;
using testing::Pointwise;

constexpr ResizeOptions kLevels{.color = Color::rgb, .scale = 1};

class Resize : public ResizeTest {
 protected:
  Frame gray(const Size& size, const std::vector<double>& values) {
    const auto value = [&](int, int x, int y) { return values[y * size.width + x]; };
    return {upload(formats::gray8, make_samples(formats::gray8, size, {}, value))};
  }

  Frame flat(const PixelFormat& format, const Size& size, const ColorSpace& color,
             PerChannel value) {
    return {upload(format,
                   make_samples(format, size, color, [&](int c, int, int) { return value[c]; }))};
  }

  Samples noise(const PixelFormat& format, const Size& size, const ColorSpace& color = {}) {
    return make_samples(format, size, color, [&](int, int, int) { return engine_() % 256; });
  }

  std::vector<double> resized(const Frame& frame, const Size& size,
                              const ResizeOptions& options = kLevels) {
    return run({frame}, {size}, options)[0][0].values;
  }

 private:
  std::mt19937 engine_{1};
};
TEST_ON_BOTH_BACKENDS(Resize);

TEST_P(Resize, PixelCentresAreAtHalfPixels) {
  const std::vector<double> values = resized(gray({2, 2}, {1, 2, 3, 4}), {4, 4});
  EXPECT_THAT(std::span(values).first(4), Pointwise(testing::Eq(), {1.0, 1.25, 1.75, 2.0}));
}

TEST_P(Resize, MatchesTheOnnxTable) {
  const auto path = test_data("media/onnx_tables.json");
  SKIP_WITHOUT(path);
  const auto table =
      nlohmann::json::parse(std::ifstream(path))["test_resize_upsample_scales_linear"];
  EXPECT_EQ(resized(gray({2, 2}, table["inputs"]["X"]["data"]), {4, 4}),
            table["outputs"]["Y"]["data"].get<std::vector<double>>());
}

TEST_P(Resize, AntialiasWidensTheFilter) {
  const Frame comb = gray({16, 1}, {255, 0, 0, 0, 255, 0, 0, 0, 255, 0, 0, 0, 255, 0, 0, 0});
  EXPECT_THAT(resized(comb, {4, 1}), Each(0));
  EXPECT_THAT(resized(comb, {4, 1}, {.antialias = true, .scale = 1}),
              Pointwise(DoubleNear(1e-3), {72.857, 63.75, 63.75, 45.536}));
}

TEST_P(Resize, NearestTakesTheSampleUnderThePixelCentre) {
  EXPECT_THAT(
      resized(gray({6, 1}, {0, 1, 2, 3, 4, 5}), {3, 1}, {.method = Method::nearest, .scale = 1}),
      ElementsAre(1, 3, 5));
}

TEST_P(Resize, AFrameAtItsOwnSizeIsExact) {
  const Samples samples = noise(formats::rgb, {451, 300});
  const Frame frame{upload(formats::rgb, samples, 3)};
  for (const Method method : {Method::nearest, Method::bilinear, Method::bicubic}) {
    for (const bool antialias : {false, true}) {
      const auto image =
          run({frame}, {samples.size}, {.method = method, .antialias = antialias, .scale = 1})[0];
      EXPECT_EQ(largest_difference(image, samples.components), 0);
    }
  }
  const Samples grays = noise(formats::gray8, {33, 17});
  EXPECT_EQ(
      resized({upload(formats::gray8, grays)}, grays.size, {.color = Color::gray, .scale = 1}),
      grays.components[0].values);
}

TEST_P(Resize, PositionsDoNotDriftOverAWideFrame) {
  const PixelFormat gray16{ColorModel::gray, {{{.depth = 16}}}, 2};
  const auto ramp = [](int, int x, int) { return 8 * x; };
  const Frame frame{upload(gray16, make_samples(gray16, {7680, 1}, {}, ramp))};
  const std::vector<double> positions = resized(frame, {224, 1}, {.scale = 257.0 / 8});
  for (int x = 0; x < 224; ++x) EXPECT_NEAR(positions[x], (x + 0.5) * 7680 / 224 - 0.5, 0.002);
}

TEST_P(Resize, EachSlotOfAMixedBatchIsThatFrameAlone) {
  const std::vector<Frame> frames = {
      {upload(formats::nv12, noise(formats::nv12, {1920, 1080}, kBt709))},
      {upload(formats::yuy2, noise(formats::yuy2, {640, 480}, kBt601))},
      {upload(formats::rgb, noise(formats::rgb, {1080, 1920}))}};
  const ResizeOptions options{.fit = {.keep_ratio = true, .keep_center = true}};
  const auto batch = run(frames, {{160, 160}}, options);
  for (size_t i = 0; i < frames.size(); ++i) {
    EXPECT_EQ(largest_difference(batch[i], run({frames[i]}, {{160, 160}}, options)[0]), 0);
  }
}

TEST_P(Resize, EachFrameHasItsOwnMatrixAndRange) {
  const std::vector<std::pair<ColorSpace, PerChannel>> cases = {
      {kBt601, {204.09, 93.71, 44.44}},
      {kBt709, {214.32, 101.49, 40.82}},
      {{true, 0.299, 0.114}, {192.90, 95.94, 52.66}},
      {{true, 0.2126, 0.0722}, {201.89, 102.78, 49.49}},
      {{false, 0.2627, 0.0593}, {208.39, 94.39, 39.71}}};
  std::vector<Frame> frames;
  frames.reserve(cases.size());
  for (const auto& [color, rgb] : cases)
    frames.push_back(flat(formats::nv12, {6, 4}, color, {120, 90, 180}));
  const auto images = run(frames, {{5, 3}}, kLevels);
  for (size_t i = 0; i < cases.size(); ++i) {
    for (int c = 0; c < 3; ++c)
      EXPECT_THAT(images[i][c].values, Each(DoubleNear(cases[i].second[c], 0.0051)));
  }
}

TEST_P(Resize, LimitedRangeClamps) {
  EXPECT_THAT(resized(flat(formats::i420, {4, 4}, kBt709, {0, 128, 128}), {3, 3}), Each(0));
  EXPECT_THAT(resized(flat(formats::i420, {4, 4}, kBt709, {255, 128, 128}), {3, 3}), Each(255));
}

TEST_P(Resize, OddSizesKeepTheirLastRowAndColumn) {
  for (const Size size : {Size{161, 121}, Size{1, 1}}) {
    const Samples samples = noise(formats::nv12, size, kBt601);
    ASSERT_EQ(plane_extent(formats::nv12, size, 1).rows, size.height / 2 + 1);
    EXPECT_LT(largest_difference(run({{upload(formats::nv12, samples)}}, {size}, kLevels)[0],
                                 reference_resize(samples, {}, size, kLevels)),
              1e-3);
  }
}

TEST_P(Resize, TurnsAFrameUpright) {
  Frame frame = gray({3, 2}, {1, 2, 3, 4, 5, 6});
  frame.orientation = {.mirror_y = true, .transpose = true};
  EXPECT_THAT(resized(frame, {2, 3}), ElementsAre(4, 1, 5, 2, 6, 3));
}

TEST_P(Resize, ChromaIsBlendedWherePixelsFallOnLumaSamples) {
  const ResizeOptions options{.scale = 1};
  for (const PixelFormat& format : {formats::nv12, formats::i420}) {
    // In the last, they fall on its columns alone.
    for (const Size size : {Size{210, 126}, Size{350, 126}, Size{210, 84}}) {
      const Samples samples = noise(format, size);
      EXPECT_LT(largest_difference(run({{upload(format, samples)}}, {{70, 42}}, options)[0],
                                   reference_resize(samples, {}, {70, 42}, options)),
                1e-3);
    }
  }
}

TEST_P(Resize, AntialiasHoldsAtAnyRatio) {
  for (const Size size : {Size{16384, 3}, Size{3, 16384}}) {
    const Samples samples = noise(formats::rgb, size);
    const ResizeOptions options{.method = Method::bicubic, .antialias = true, .scale = 1};
    EXPECT_LT(largest_difference(run({{upload(formats::rgb, samples)}}, {{1, 2}}, options)[0],
                                 reference_resize(samples, {}, {1, 2}, options)),
              5e-3);
  }
}

TEST_P(Resize, TakesAThousandFrames) {
  std::vector<Frame> shades(256);
  for (int i = 0; i < 256; ++i) shades[i] = gray({1, 1}, {1.0 * i});
  std::vector<Frame> frames(1024);
  for (int i = 0; i < 1024; ++i) frames[i] = shades[i % 256];
  const auto images = run(frames, {{2, 2}, DType::uint8}, {});
  for (int i = 0; i < 1024; ++i) ASSERT_THAT(images[i][2].values, Each(i % 256));
}

TEST_P(Resize, UnpacksAPicturesOwnComponents) {
  const PixelFormat p010{ColorModel::yuv,
                         {{{0, 0, 1, 0, 0, 10, 6}, {1, 0, 2, 1, 1, 10, 6}, {1, 1, 2, 1, 1, 10, 6}}},
                         2};
  const auto value = [](int c, int x, int y) { return 300 * c + 10 * y + x; };
  DeviceTensor<uint16_t, 3> image({3, 2, 2}, stream());
  unpack(upload(p010, make_samples(p010, {5, 3}, kBt709, value), 1), {3, 1, 2, 2}, image.view(),
         stream());
  EXPECT_THAT(to_host(image), ElementsAre(13, 14, 23, 24, 301, 302, 311, 312, 601, 602, 611, 612));
}

TEST_P(Resize, NamesWhatIsWrong) {
  const Frame frame = gray({2, 2}, {1, 2, 3, 4});
  const auto resizing = [this](const Frame& in, const Output& output,
                               const ResizeOptions& options) {
    return [=, this] { run({in}, output, options); };
  };
  EXPECT_THAT(resizing(frame, {{16385, 1}}, {}), FailsWith("limit of 16384"));
  EXPECT_THAT(resizing(frame, {{2, 2}, DType::int32}, {}), FailsWith("are int32"));
  EXPECT_THAT(resizing(frame, {{2, 2}}, {.std = {1, 0, 1}}), FailsWith("std 0"));
  EXPECT_THAT(resizing(frame, {{2, 2}}, {.pad_value = {256}}), FailsWith("pad value is 256"));
  EXPECT_THAT(resizing(frame, {.size = {2, 2}, .spare_slots = -1}, {}), FailsWith("do not fit"));
  Frame narrow = frame;
  narrow.picture.planes[0].stride = 1;
  EXPECT_THAT(resizing(narrow, {{2, 2}}, {}), FailsWith("stride of 1"));
}

}  // namespace
}  // namespace cudatensor::test
