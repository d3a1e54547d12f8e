#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/resize/placement.hpp"

namespace cudatensor::gst {

struct Region {
  int id = 0;
  Rect rect;  ///< As it was asked for, before it is clipped to the frame.

  friend bool operator==(const Region&, const Region&) = default;
};

/// Where one row of a tensor came from.
struct Slot {
  int source = 0;
  std::shared_ptr<const std::string> name;  ///< Null if unknown.
  int64_t frame = 0;                        ///< Counted for each source, on arrival.
  bool discont = false;                     ///< A gap precedes this frame.
  std::optional<int64_t> pts;
  std::optional<int64_t> running_time;  ///< Of `pts`, in its own stream.
  int64_t time = 0;                     ///< Of arrival, in microseconds since 1970, UTC.

  std::optional<Size> size;        ///< The frame's.
  std::optional<Rect> content;     ///< The picture's place in the image.
  std::optional<Affine> to_frame;  ///< From the image's pixels to the frame's.
  std::optional<Region> region;

  /// Whether the source's count has begun anew since its slot before, which was of `last_frame`.
  bool starts_again_after(int64_t last_frame) const {
    return frame < last_frame || (frame == 0 && !region);
  }
};

/// A tensor's valid slots, which come first. Results share their input's table.
using SlotTable = std::shared_ptr<const std::vector<Slot>>;

}  // namespace cudatensor::gst
