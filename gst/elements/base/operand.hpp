// The tensor that an element works on. If that is a video frame, it is first unpacked into an image
// of its own components.
#pragma once

#include "gst/core/engine.hpp"
#include "gst/elements/base/input.hpp"

namespace cudatensor::gst {

/// What Input::find() gives, or else the frame, unpacked by the job on its device.
SharedTensor operand(const Input& input, const std::string& name, Job& job);

/// The same for an element that works on the host, and has no engine.
SharedTensor host_operand(const Input& input, const std::string& name);

}  // namespace cudatensor::gst
