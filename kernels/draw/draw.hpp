// Smooth-edged figures, painted in their order on planar RGB, in one launch. Pixel (0, 0) spans 0
// to 1.
#pragma once

#include <vector>

#include "kernels/draw/figure.hpp"
#include "tensor/stream.hpp"

namespace cudatensor {

/// The coverage of some ink, from 0 to 255, row by row in a sheet of bytes.
struct Stencil {
  int offset = 0;
  Size size;
};

/// A list of figures, made on the host. One whose place is not finite is left out.
class Drawing {
 public:
  /// The figures added after this show only within `window`.
  void clip_to(const Rect& window);

  void fill(const Rect& area, const Rgba& color);
  void fill(const std::vector<Point>& polygon, const Rgba& color);

  /// With round ends.
  void line(const Point& from, const Point& to, double width, const Rgba& color);

  /// The stroke is centred on the rectangle's edges, and has round corners.
  void outline(const Point& top_left, const Point& bottom_right, double width, const Rgba& color);

  /// A plate of `color` at (x, y), inked in black or white, whichever reads better on it.
  void label(int x, int y, const Stencil& stencil, const Rgba& color);

  /// Stretches [3,H,W] over `area`, bilinearly. It must not be part of the canvas.
  void picture(const Rect& area, const Tensor<const uint8_t, 3>& image);

  /// `canvas` is [3,H,W]. It, the pictures and the stencils' `sheet` are on the stream's device.
  void draw_on(const Tensor<uint8_t, 3>& canvas, const Tensor<const uint8_t, 1>& sheet,
               const Stream& stream) const;

 private:
  void add(drawing::Figure figure, double margin);

  Rect window_{0, 0, INT16_MAX, INT16_MAX};
  std::vector<drawing::Figure> figures_;
  std::vector<drawing::Spot> corners_;
  std::vector<Tensor<const uint8_t, 3>> pictures_;
  int64_t sheet_needed_ = 0;
};

}  // namespace cudatensor
