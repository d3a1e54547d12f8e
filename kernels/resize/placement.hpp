// Where a frame lands in an image, and the way back.
#pragma once

#include <array>
#include <optional>

#include "kernels/resize/picture.hpp"

namespace cudatensor {

/// How to turn a frame upright: mirror it as it is stored, then transpose it.
struct Orientation {
  bool mirror_x = false;
  bool mirror_y = false;
  bool transpose = false;
};

/// A picture, and which part of it to show in what way.
struct Frame {
  Picture picture;
  std::optional<Rect> crop;  ///< Within the picture. An empty one gives nothing but padding.
  Orientation orientation;
  double pixel_aspect = 1;  ///< A pixel's width over its height.
  /// A rectangle around the area, which may leave the picture. It is fitted to the image instead of
  /// the area, and what lies between the two is padding.
  std::optional<Rect> surround;

  Rect area() const { return crop.value_or(Rect::of(picture.size)); }
};

enum class Rounding {
  nearest,  ///< Half to even.
  floor,
};

/// By default the frame is stretched over the whole image.
struct Fit {
  bool keep_ratio = false;   ///< Fit inside, and pad right and bottom.
  bool keep_center = false;  ///< With keep_ratio: pad both sides.
  bool upscale = true;       ///< With keep_ratio: allow enlarging.
  Rounding rounding = Rounding::nearest;
  int short_side = 0;  ///< Instead of all the above: scale the short side to this, crop the centre.
  Rounding crop_rounding = Rounding::nearest;  ///< With short_side: of the crop's offset.
};

/// {a, b, c, d, e, f} takes (x, y) to (a x + b y + c, d x + e y + f). Pixel (0, 0) spans 0 to 1.
using Affine = std::array<double, 6>;

struct Placement {
  Rect scaled;      ///< The frame's whole area in the image, which it may overhang.
  Rect content;     ///< The part of that inside the image.
  Affine to_frame;  ///< From the image to the picture as it is stored.
};

Placement place(const Frame& frame, const Size& image, const Fit& fit);

/// `wanted`, with a side of 0 made to follow the frame's upright shape, or with both 0 its size.
Size complete_size(const Size& wanted, const Frame& frame);

}  // namespace cudatensor
