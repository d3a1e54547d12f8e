#pragma once

#include "gst/elements/base/model_queries.hpp"
#include "gst/elements/resize/settings.hpp"

namespace cudatensor::gst {

/// The settings as the elements downstream need them: `auto` attaches if they want the frames, and
/// a model's size, type and layout stand in for what the user has not set. Throws, naming both, if
/// a model disagrees with the user or with another model.
ResizeSettings meeting(const Demands& demands, ResizeSettings settings, GstCaps* downstream);

}  // namespace cudatensor::gst
