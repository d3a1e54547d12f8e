#pragma once

#include <vector>

#include "gst/elements/base/input.hpp"

namespace cudatensor::gst {

/// The rows of a batch's attached tensors that come from its frame number `index`, sharing their
/// bytes: one row, or one for each region. A tensor without a slot table counts only if it has a
/// row for each frame, or for each place in the batch.
std::vector<SharedTensor> tensors_of_frame(const Input& batch, size_t index);

}  // namespace cudatensor::gst
