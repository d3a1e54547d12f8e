// The resize as its definition reads: in float64, one pixel at a time, on plain grids of numbers.
// It takes the kernels' option types and shares no arithmetic with them.
#pragma once

#include <array>
#include <vector>

#include "kernels/resize/resize.hpp"

namespace cudatensor::test {

struct Grid {
  int width = 0;
  int height = 0;
  std::vector<double> values;

  Grid() = default;
  Grid(int columns, int rows, double value = 0)
      : width(columns), height(rows), values(static_cast<size_t>(columns) * rows, value) {}

  double& at(int x, int y) { return values[static_cast<size_t>(y) * width + x]; }
  double at(int x, int y) const { return values[static_cast<size_t>(y) * width + x]; }
};

/// A picture's samples, with nothing said about memory.
struct Samples {
  ColorModel model = ColorModel::rgb;
  Size size;
  std::vector<Grid> components;
  std::array<int, 3> depths = {8, 8, 8};
  int chroma_span_x = 1;  ///< Pixels to a chroma sample.
  int chroma_span_y = 1;
  ColorSpace color;
};

struct Viewing {
  std::optional<Rect> crop;
  Orientation orientation;
  double pixel_aspect = 1;
};

/// The image's channels, from 0 to 255: before normalisation.
std::vector<Grid> reference_resize(const Samples& samples, const Viewing& viewing,
                                   const Size& image, const ResizeOptions& options);

}  // namespace cudatensor::test
