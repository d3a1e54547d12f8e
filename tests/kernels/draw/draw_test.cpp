#include "kernels/draw/draw.hpp"

#include <complex>
#include <numeric>

#include "tests/support/backend.hpp"
#include "tests/support/property.hpp"

namespace cudatensor::test {
namespace {

using testing::Each;
using testing::ElementsAre;

constexpr Rgba kWhite{255, 255, 255};

class Draw : public BackendTest {
 protected:
  /// The three planes of a canvas that was all `level`.
  std::vector<uint8_t> drawn(const Drawing& drawing, const Size& size, uint8_t level = 0,
                             const std::vector<uint8_t>& ink = {0}) const {
    auto canvas = to_device(std::vector<uint8_t>(size_t{3} * size.width * size.height, level),
                            {3, size.height, size.width});
    drawing.draw_on(canvas.view(), to_device(ink, {static_cast<int64_t>(ink.size())}).view(),
                    stream());
    return to_host(canvas);
  }
};
TEST_ON_BOTH_BACKENDS(Draw);

using Place = std::complex<double>;

double distance(Place from, Place to, Place pixel) {
  if (from == to) return std::abs(pixel - from);
  const double share = std::clamp(((pixel - from) / (to - from)).real(), 0.0, 1.0);
  return std::abs(pixel - from - share * (to - from));
}

TEST_P(Draw, StrokesAndFillsEqualANaiveReference) {
  check_property([&] {
    const Size size{draw(1, 100), draw(1, 100)};
    Drawing drawing;
    std::vector<double> red(static_cast<size_t>(size.width) * size.height, 77);
    for (int figure = draw(1, 8); figure > 0; --figure) {
      const Rect window{draw(-9, 30), draw(-9, 30), draw(1, 120), draw(1, 120)};
      const Point a{draw(-80, 400) / 4.0, draw(-80, 400) / 4.0};
      const Point b{a.x + draw(0, 500) / 4.0, a.y + draw(0, 500) / 4.0};
      const Rect area{draw(-20, 90), draw(-20, 90), draw(-2, 60), draw(-2, 60)};
      const double width = draw(1, 40) / 4.0;
      const Rgba color{static_cast<uint8_t>(draw(0, 255)), 0, 0,
                       static_cast<uint8_t>(draw(0, 255))};
      const int kind = draw(0, 2);
      drawing.clip_to(window);
      if (kind == 0) drawing.line({a.x, b.y}, {b.x, a.y}, width, color);
      if (kind == 1) drawing.outline(a, b, width, color);
      if (kind == 2) drawing.fill(area, color);

      const Place corners[] = {{a.x, a.y}, {b.x, a.y}, {b.x, b.y}, {a.x, b.y}};
      for (int i = 0; i < size.width * size.height; ++i) {
        const Rect own{i % size.width, i / size.width, 1, 1};
        const Place pixel(own.x + 0.5, own.y + 0.5);
        double away = kind == 0 ? distance(corners[3], corners[1], pixel) : HUGE_VAL;
        for (int edge = 0; edge < 4 && kind == 1; ++edge)
          away = std::min(away, distance(corners[edge], corners[(edge + 1) % 4], pixel));
        const double coverage =
            kind == 2 ? intersect(own, area).width : std::clamp(width / 2 + 0.5 - away, 0.0, 1.0);
        red[i] +=
            intersect(own, window).width * coverage * color.alpha / 255 * (color.red - red[i]);
      }
    }
    const std::vector<uint8_t> found = drawn(drawing, size, 77);
    for (size_t i = 0; i < red.size(); ++i) RC_ASSERT(std::abs(found[i] - red[i]) < 0.52);
  });
}

TEST_P(Draw, ThousandsOfFiguresKeepTheirOrder) {
  Drawing drawing;
  for (int i = 0; i < 3000; ++i)
    drawing.fill({i / 20, 0, 150, 40}, {static_cast<uint8_t>(i % 251)});
  const std::vector<uint8_t> found = drawn(drawing, {150, 40});
  for (int x = 0; x < 150; ++x) EXPECT_EQ(found[39 * 150 + x], (20 * x + 19) % 251) << x;
}

TEST_P(Draw, APolygonWithANotchIsFilledByItsArea) {
  Drawing drawing;
  drawing.fill({{0, 0}, {60, 0}, {60, 50}, {40, 50}, {40, 10}, {20, 10}, {20, 50}, {0, 50}}, {1});
  const std::vector<uint8_t> found = drawn(drawing, {70, 70});
  EXPECT_EQ(std::accumulate(found.begin(), found.end(), 0), 60 * 50 - 20 * 40);
  EXPECT_EQ(found[30 * 70 + 30], 0);
}

TEST_P(Draw, InkIsBlackOnALightPlateAndWhiteOnADarkOne) {
  Drawing drawing;
  drawing.label(-1, 0, {1, {3, 1}}, kWhite);
  drawing.label(2, 0, {2, {2, 1}}, {10, 10, 10});
  const std::vector<uint8_t> found = drawn(drawing, {5, 1}, 99, {9, 9, 0, 255});
  EXPECT_THAT(std::vector(found.begin(), found.begin() + 5), ElementsAre(255, 0, 10, 255, 99));
  EXPECT_THAT([&] { drawn(drawing, {5, 1}); }, FailsWith("the stencils need 4 bytes"));
}

TEST_P(Draw, APictureIsCopiedOrStretched) {
  const auto image = to_device<uint8_t>({0, 100, 1, 1, 2, 2}, {3, 1, 2});
  Drawing drawing;
  drawing.picture({-1, 0, 2, 1}, image.view());
  drawing.picture({1, 0, 4, 1}, image.view());
  EXPECT_THAT(drawn(drawing, {5, 1}),
              ElementsAre(100, 0, 25, 75, 100, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2));
}

TEST_P(Draw, FiguresThatAreNowhereDrawNothing) {
  Drawing drawing;
  drawing.line({NAN, 0}, {5, 5}, 3, kWhite);
  drawing.line({0, 0}, {5, 5}, NAN, kWhite);
  drawing.outline({-1e300, -HUGE_VAL}, {1e300, HUGE_VAL}, 3, kWhite);
  drawing.fill({{0, 0}, {NAN, 9}, {9, 9}}, kWhite);
  drawing.fill(std::vector<Point>(), kWhite);
  drawing.fill({INT32_MAX, INT32_MAX, INT32_MAX, INT32_MAX}, kWhite);
  EXPECT_THAT(drawn(drawing, {9, 9}), Each(0));
}

}  // namespace
}  // namespace cudatensor::test
