// What a figure does to one pixel. Both backends use this arithmetic.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/geometry.hpp"
#include "tensor/stream.hpp"
#include "tensor/tensor.hpp"

namespace cudatensor {

struct Rgba {
  uint8_t red = 0, green = 0, blue = 0, alpha = 255;

  Rgba with_alpha(uint8_t other) const { return {red, green, blue, other}; }
};

namespace drawing {

struct Spot {
  float x, y;
};

/// The pixels from (left, top) up to, and without, (right, bottom).
struct alignas(8) Bounds {
  int16_t left, top, right, bottom;

  CUDATENSOR_HD bool holds(int x, int y) const {
    return x >= left && x < right && y >= top && y < bottom;
  }
};

enum class Kind : uint8_t { rectangle, polygon, line, outline, label, picture };

struct Figure {
  Kind kind;
  Rgba color;
  Spot from;  ///< A line's ends, or else the top left and bottom right.
  Spot to;
  float half_width = 0;
  int first = 0;  ///< In the table of its kind: corners, the sheet's bytes, or pictures.
  int count = 0;  ///< Of corners.
  Bounds bounds{};

  /// False only if it leaves all of `tile` as it is.
  CUDATENSOR_HD bool reaches(const Bounds& tile) const {
    if (bounds.left >= tile.right || bounds.right <= tile.left || bounds.top >= tile.bottom ||
        bounds.bottom <= tile.top)
      return false;
    const float inset = half_width + 1;
    const auto is_between = [&](float begin, float end, float low, float high) {
      return begin >= low + inset && end <= high - inset;
    };
    return kind != Kind::outline || !is_between(tile.left, tile.right, from.x, to.x) ||
           !is_between(tile.top, tile.bottom, from.y, to.y);
  }
};

struct Plan {
  Tensor<uint8_t, 3> canvas;
  const Figure* figures;
  int figure_count;
  const Spot* corners;
  const Tensor<const uint8_t, 3>* pictures;
  const uint8_t* sheet;
};

/// R, G and B from 0 to 255.
struct Pixel {
  float levels[3];

  CUDATENSOR_HD void blend(const Rgba& color, float coverage) {
    const float weight = coverage * static_cast<float>(color.alpha) * (1.0F / 255);
    const uint8_t own[] = {color.red, color.green, color.blue};
    for (int c = 0; c < 3; ++c) levels[c] += weight * (static_cast<float>(own[c]) - levels[c]);
  }

  CUDATENSOR_HD static Pixel load(const Tensor<const uint8_t, 3>& image, int x, int y) {
    const uint8_t* red = &image[0][y][x];
    return {{static_cast<float>(red[0]), static_cast<float>(red[image.stride(0)]),
             static_cast<float>(red[2 * image.stride(0)])}};
  }

  CUDATENSOR_HD void store(const Tensor<uint8_t, 3>& image, int x, int y) const {
    // At 2^23 a float's last place is 1, so the sum rounds into the low byte.
    for (int c = 0; c < 3; ++c)
      image[c][y][x] = static_cast<uint8_t>(bit_cast<uint32_t>(levels[c] + 0x1p23F));
  }
};

CUDATENSOR_HD float within(float value, float least, float most) {
  return value > least ? value < most ? value : most : least;
}

CUDATENSOR_HD float distance_to_line(const Spot& from, const Spot& to, const Spot& spot) {
  const Spot along{to.x - from.x, to.y - from.y};
  const Spot off{spot.x - from.x, spot.y - from.y};
  const float share = within(
      (off.x * along.x + off.y * along.y) / (along.x * along.x + along.y * along.y + 1e-9F), 0, 1);
  const Spot away{off.x - share * along.x, off.y - share * along.y};
  return std::sqrt(away.x * away.x + away.y * away.y);
}

CUDATENSOR_HD float distance_to_edges(const Spot& from, const Spot& to, const Spot& spot) {
  const auto greater = [](float a, float b) { return a > b ? a : b; };
  const float x = greater(from.x - spot.x, spot.x - to.x);
  const float y = greater(from.y - spot.y, spot.y - to.y);
  return x > 0 && y > 0 ? std::sqrt(x * x + y * y) : std::abs(greater(x, y));
}

/// By the even-odd rule.
CUDATENSOR_HD bool is_inside(const Spot* corners, int count, const Spot& spot) {
  bool inside = false;
  for (int i = 0, before = count - 1; i < count; before = i++) {
    const Spot a = corners[before];
    const Spot b = corners[i];
    if ((a.y > spot.y) != (b.y > spot.y))
      inside ^= spot.x < a.x + (spot.y - a.y) * (b.x - a.x) / (b.y - a.y);
  }
  return inside;
}

CUDATENSOR_HD Pixel sample(const Tensor<const uint8_t, 3>& image, const Figure& figure,
                           const Spot& spot) {
  const auto width = static_cast<float>(static_cast<int>(image.size(2)));
  const auto height = static_cast<float>(static_cast<int>(image.size(1)));
  const Spot area{figure.to.x - figure.from.x, figure.to.y - figure.from.y};
  const Spot own{spot.x - figure.from.x, spot.y - figure.from.y};
  if (area.x == width && area.y == height)
    return Pixel::load(image, static_cast<int>(own.x), static_cast<int>(own.y));

  const float x = within(own.x * width / area.x - 0.5F, 0, width - 1);
  const float y = within(own.y * height / area.y - 0.5F, 0, height - 1);
  const Spot rest{x - std::floor(x), y - std::floor(y)};
  Pixel sum{};
  for (int tap = 0; tap < 4; ++tap) {
    const float weight = (tap % 2 == 1 ? rest.x : 1 - rest.x) * (tap > 1 ? rest.y : 1 - rest.y);
    if (weight == 0) continue;
    const Pixel near =
        Pixel::load(image, static_cast<int>(x) + tap % 2, static_cast<int>(y) + tap / 2);
    for (int c = 0; c < 3; ++c) sum.levels[c] += weight * near.levels[c];
  }
  return sum;
}

CUDATENSOR_HD Rgba ink_on(const Rgba& plate) {
  const uint8_t level = 3 * plate.red + 6 * plate.green + plate.blue > 1200 ? 0 : 255;
  return {level, level, level};
}

/// (x, y) is within the figure's bounds.
CUDATENSOR_HD void paint(const Plan& plan, const Figure& figure, int x, int y, Pixel& pixel) {
  const Spot spot{static_cast<float>(x) + 0.5F, static_cast<float>(y) + 0.5F};
  const auto stroke = [&](float distance) {
    const float coverage = figure.half_width + 0.5F - distance;
    if (coverage > 0) pixel.blend(figure.color, within(coverage, 0, 1));
  };
  switch (figure.kind) {
    case Kind::rectangle: return pixel.blend(figure.color, 1);
    case Kind::line: return stroke(distance_to_line(figure.from, figure.to, spot));
    case Kind::outline: return stroke(distance_to_edges(figure.from, figure.to, spot));
    case Kind::picture: pixel = sample(plan.pictures[figure.first], figure, spot); return;
    case Kind::polygon:
      if (is_inside(plan.corners + figure.first, figure.count, spot)) pixel.blend(figure.color, 1);
      return;
    case Kind::label: {
      const int place =
          static_cast<int>(spot.y - figure.from.y) * static_cast<int>(figure.to.x - figure.from.x) +
          static_cast<int>(spot.x - figure.from.x);
      pixel.blend(figure.color, 1);
      pixel.blend(ink_on(figure.color),
                  static_cast<float>(plan.sheet[figure.first + place]) * (1.0F / 255));
    }
  }
}

void run_on_cuda(const Plan& plan, const Stream& stream);

}  // namespace drawing
}  // namespace cudatensor
