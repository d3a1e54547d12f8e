#pragma once

#include "gst/core/shared_tensor.hpp"

namespace cudatensor::gst {

/// The classes in a model's metadata `names`, which is a dict or a list, in Python's notation or in
/// JSON. Null if it names none.
Labels class_names(const ModelNote& model);

}  // namespace cudatensor::gst
