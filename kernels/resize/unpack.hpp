#pragma once

#include "kernels/resize/picture.hpp"
#include "tensor/any_tensor.hpp"
#include "tensor/stream.hpp"

namespace cudatensor {

/// uint8, or uint16 for a format of more than 8 bits.
DType unpacked_dtype(const PixelFormat& format);

/// Copies `area` of a picture into `image` [C,H,W]: its own components with their own values, and
/// chroma repeated to full size.
void unpack(const Picture& picture, const Rect& area, const AnyTensor& image, const Stream& stream);

}  // namespace cudatensor
