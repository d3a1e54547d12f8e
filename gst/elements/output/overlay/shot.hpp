// What is to be shown of a frame.
#pragma once

#include <string>
#include <vector>

#include "gst/elements/base/input.hpp"
#include "gst/elements/objects/class_filter.hpp"

namespace cudatensor::gst {

struct Mark {
  Box box;  ///< In shares of the upright picture.
  std::string text;
  int64_t identity;  ///< Its track, or else its class. It picks the colour.
  bool is_blurred;
};

struct Shot {
  const VideoFrame* frame;
  Orientation turn;
  std::vector<Mark> marks;  ///< The best first.
  Tally tally;
  std::string caption;
};

/// One for each of the input's frames, which must outlast it. Objects and upstream's regions become
/// marks. `blur` is null if nothing is to be blurred.
std::vector<Shot> shots_of(const Input& input, const std::optional<Objects>& objects,
                           const ClassFilter* blur);

}  // namespace cudatensor::gst
