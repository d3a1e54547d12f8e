#pragma once

#include "gst/elements/objects/detect/formats.hpp"

namespace cudatensor::gst {

struct FormatDoubt {
  std::string text;
  std::optional<DetectorFormat> surely;  ///< The right format, if the values leave no other.
};

/// Two formats can have the same shapes, and the wrong one then finds nothing, or nonsense. This
/// looks at the values of a reading's first frame, which must be on the host.
std::optional<FormatDoubt> doubt_values(const Reading& reading);

}  // namespace cudatensor::gst
