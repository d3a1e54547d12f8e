#include "tests/support/resize_reference.hpp"

#include <algorithm>
#include <cmath>

namespace cudatensor::test {
namespace {

Rect scaled_rect(double width, double height, const Size& image, const Fit& fit) {
  Rect rect{0, 0, image.width, image.height};
  if (fit.short_side > 0) {
    rect.width =
        width <= height ? fit.short_side : static_cast<int>(fit.short_side * width / height);
    rect.height =
        height <= width ? fit.short_side : static_cast<int>(fit.short_side * height / width);
    const auto start = [](int spare) {
      return spare > 0 ? spare / 2 : static_cast<int>(std::rint(spare / 2.0));
    };
    rect.x = start(image.width - rect.width);
    rect.y = start(image.height - rect.height);
  } else if (fit.keep_ratio) {
    const double ratio =
        std::min({image.width / width, image.height / height, fit.upscale ? HUGE_VAL : 1});
    const auto whole = [&](double side) {
      return std::max(1,
                      static_cast<int>(fit.rounding == Rounding::floor ? side : std::rint(side)));
    };
    rect.width = whole(width * ratio);
    rect.height = whole(height * ratio);
    if (fit.keep_center) rect.x = (image.width - rect.width) / 2;
    if (fit.keep_center) rect.y = (image.height - rect.height) / 2;
  }
  return rect;
}

double cubic(double t, double a) {
  if (t <= 1) return (a + 2) * t * t * t - (a + 3) * t * t + 1;
  return t < 2 ? a * t * t * t - 5 * a * t * t + 8 * a * t - 4 * a : 0;
}

struct Axis {
  int start;  // The area, in pixels.
  int length;
  int scaled_length;
  bool mirror;
  int span;
  bool cosited;
};

using Taps = std::vector<std::pair<int, double>>;

Taps taps_of(const Axis& axis, int pixel, const ResizeOptions& options) {
  const double along = (pixel + 0.5) * axis.length / axis.scaled_length;
  const double point = axis.start + (axis.mirror ? axis.length - along : along);
  const double position = (point - (axis.cosited ? 0.5 : axis.span / 2.0)) / axis.span;
  const int first = axis.start / axis.span;
  const int last = (axis.start + axis.length - 1) / axis.span;
  if (options.method == Method::nearest) {
    const double nearest = axis.mirror ? std::ceil(position - 0.5) : std::floor(position + 0.5);
    return {{std::clamp(static_cast<int>(nearest), first, last), 1}};
  }
  if (first == last) return {{first, 1}};

  const double ratio = 1.0 * axis.length / axis.scaled_length / axis.span;
  const double width = options.antialias ? std::max(1.0, ratio) : 1;
  Taps taps;
  double total = 0;
  for (int j = static_cast<int>(position - 2 * width) - 1; j <= position + 2 * width; ++j) {
    if (options.antialias && (j < first || j > last)) continue;
    const double t = std::abs(j - position) / width;
    const double weight = options.method == Method::bilinear
                              ? std::max(0.0, 1 - t)
                              : cubic(t, options.antialias ? -0.5 : -0.75);
    if (weight != 0) taps.emplace_back(std::clamp(j, first, last), weight);
    total += weight;
  }
  for (auto& tap : taps) tap.second /= total;
  return taps;
}

std::array<double, 3> to_rgb(const Samples& samples, std::array<double, 3> values) {
  for (int c = 0; c < 3; ++c) {
    const double top = std::pow(2, samples.depths[c]);
    const bool chroma = samples.model == ColorModel::yuv && c > 0;
    const double at_8_bits = values[c] * 256 / top;
    if (samples.color.full_range) {
      values[c] = (values[c] - (chroma ? top / 2 : 0)) / (top - 1);
    } else {
      values[c] = chroma ? (at_8_bits - 128) / 224 : (at_8_bits - 16) / 219;
    }
  }
  if (samples.model == ColorModel::gray) values = {values[0], values[0], values[0]};
  if (samples.model == ColorModel::yuv) {
    const double kr = samples.color.kr;
    const double kb = samples.color.kb;
    const double red = values[0] + 2 * (1 - kr) * values[2];
    const double blue = values[0] + 2 * (1 - kb) * values[1];
    values = {red, (values[0] - kr * red - kb * blue) / (1 - kr - kb), blue};
  }
  for (double& value : values) value = std::clamp(value * 255, 0.0, 255.0);
  return values;
}

}  // namespace

std::vector<Grid> reference_resize(const Samples& samples, const Viewing& viewing,
                                   const Size& image, const ResizeOptions& options) {
  std::vector<Grid> channels(options.color == Color::gray ? 1 : 3);
  for (size_t c = 0; c < channels.size(); ++c) {
    channels[c] = Grid(image.width, image.height, options.pad_value[c]);
  }
  const Rect area = viewing.crop.value_or(Rect{0, 0, samples.size.width, samples.size.height});
  if (area.width == 0 || area.height == 0) return channels;

  const bool turned = viewing.orientation.transpose;
  const double wide = area.width * viewing.pixel_aspect;
  const Rect rect = turned ? scaled_rect(area.height, wide, image, options.fit)
                           : scaled_rect(wide, area.height, image, options.fit);

  for (int y = std::max(rect.y, 0); y < std::min(rect.y + rect.height, image.height); ++y) {
    for (int x = std::max(rect.x, 0); x < std::min(rect.x + rect.width, image.width); ++x) {
      std::array<double, 3> values{};
      for (size_t c = 0; c < samples.components.size(); ++c) {
        const Axis across{area.x,
                          area.width,
                          turned ? rect.height : rect.width,
                          viewing.orientation.mirror_x,
                          c > 0 ? samples.chroma_span_x : 1,
                          samples.color.cosited_x};
        const Axis down{area.y,
                        area.height,
                        turned ? rect.width : rect.height,
                        viewing.orientation.mirror_y,
                        c > 0 ? samples.chroma_span_y : 1,
                        samples.color.cosited_y};
        const Taps columns = taps_of(across, turned ? y - rect.y : x - rect.x, options);
        for (const auto& [row, row_weight] :
             taps_of(down, turned ? x - rect.x : y - rect.y, options)) {
          for (const auto& [column, weight] : columns) {
            values[c] += row_weight * weight * samples.components[c].at(column, row);
          }
        }
      }
      const auto rgb = to_rgb(samples, values);
      for (int c = 0; c < 3 && options.color != Color::gray; ++c) {
        channels[c].at(x, y) = rgb[options.color == Color::bgr ? 2 - c : c];
      }
      if (options.color == Color::gray) {
        channels[0].at(x, y) = 0.299 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2];
      }
    }
  }
  return channels;
}

}  // namespace cudatensor::test
