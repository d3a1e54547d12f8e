// Which pixels of an image are measured.
#pragma once

#include <vector>

#include "kernels/geometry.hpp"
#include "kernels/resize/placement.hpp"

namespace cudatensor {

inline constexpr size_t kMaxHoles = 64;

/// A rectangle of an image, less some others.
struct Coverage {
  Rect content;
  std::vector<Rect> holes;  ///< They may overlap one another, and reach beyond the content.

  /// Leaves out each pixel that shows any part of `rect`, which is in the frame's pixels.
  void mask(const Rect& rect, const Affine& to_frame);

  /// The pixels whose four neighbours are covered too.
  Coverage interior() const;

  /// The same pixels, as rectangles that do not overlap.
  std::vector<Rect> patches() const;

  friend bool operator==(const Coverage& a, const Coverage& b) {
    return a.content == b.content && a.holes == b.holes;
  }
};

}  // namespace cudatensor
