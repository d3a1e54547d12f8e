// Crop, orientation, resize, colour, padding, normalisation, layout and type, in one launch.
//
// Pixel centres are at half-pixels. Each plane is filtered on its own grid, at its chroma site, and
// then converted to RGB, which is clamped to 0-255 whatever the picture's depth.
#pragma once

#include <array>
#include <vector>

#include "kernels/resize/placement.hpp"
#include "tensor/any_tensor.hpp"
#include "tensor/stream.hpp"

namespace cudatensor {

enum class Method { nearest, bilinear, bicubic };

enum class Color { rgb, bgr, gray };

/// One number for each output channel, in the output's order.
using PerChannel = std::array<double, 3>;

struct ResizeOptions {
  Fit fit;
  Method method = Method::bilinear;
  /// Off, edges clamp as in OpenCV. On, the filter widens when shrinking and drops the taps outside
  /// the picture, as in Pillow. `nearest` ignores it.
  bool antialias = false;
  PerChannel pad_value = {0, 0, 0};  ///< From 0 to 255, before normalisation.

  Color color = Color::rgb;
  /// Float types hold (v * scale - mean) / std, for v from 0 to 255; uint8 holds v rounded.
  double scale = 1.0 / 255;
  PerChannel mean = {0, 0, 0};
  PerChannel std = {1, 1, 1};

  bool tone_map = false;  ///< HLG and PQ frames become BT.709 SDR, after they are filtered.
};

/// [3,H,W] of R, G and B, with dense rows, as a picture to resize.
inline Picture as_picture(const Tensor<const uint8_t, 3>& image) {
  Picture picture{formats::planar_rgb,
                  {static_cast<int>(image.size(2)), static_cast<int>(image.size(1))}};
  for (int c = 0; c < 3; ++c)
    picture.planes[c] = {image[c].data(), static_cast<int>(image.stride(1))};
  return picture;
}

/// Resizes frame i into image i, and fills the images after the last frame with zeros. The frames
/// may differ in every way.
///
/// `images` is [N,C,H,W] of uint8, float16, bfloat16 or float32; pass NHWC as a permuted view.
void resize(const std::vector<Frame>& frames, const AnyTensor& images, const ResizeOptions& options,
            const Stream& stream);

/// Resizes a frame into 8-bit video: RGB of any order and packing, gray, or 4:2:0 YUV. The pad
/// value is R,G,B; `color` and the normalisation do not apply. A fourth byte is set to 255.
void resize(const Frame& frame, const MutablePicture& video, const ResizeOptions& options,
            const Stream& stream);

}  // namespace cudatensor
