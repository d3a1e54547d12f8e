#pragma once

#include <map>
#include <memory>
#include <string>

#include "gst/core/ref.hpp"
#include "kernels/draw/draw.hpp"
#include "tensor/device_vector.hpp"

using PangoLayout = struct _PangoLayout;  // NOLINT(bugprone-reserved-identifier)

namespace cudatensor::gst {

/// Turns texts into stencils on a device. Each is set once, and kept while there is room.
class Lettering {
 public:
  /// `element` gets the warning if no font has a character.
  Lettering(GstElement* element, const Stream& stream);

  /// One line in letters of `pixels`, with a margin. A long one is cut short with an ellipsis.
  Stencil of(const std::string& text, int pixels);

  /// What the stencils' offsets refer to.
  Tensor<const uint8_t, 1> sheet();

  /// Call it between drawings: the stencils so far may be forgotten.
  void make_room();

 private:
  Stencil set(const std::string& text, int pixels);

  GstElement* element_;
  std::unique_ptr<PangoLayout, void (*)(gpointer)> layout_;
  std::map<std::pair<int, std::string>, Stencil> stencils_;
  std::vector<uint8_t> fresh_;  // Not yet on the sheet.
  DeviceVector<uint8_t> sheet_;
};

}  // namespace cudatensor::gst
