#pragma once

#include <vector>

#include "gst/elements/base/input.hpp"

namespace cudatensor::gst {

/// The tensors to attach to a batch's frame number `index` as it leaves. They are its rows of the
/// batch's tensors, which share their bytes, and those of its own that need its new source and
/// name.
std::vector<SharedTensor> tensors_of_frame(const Input& batch, size_t index);

}  // namespace cudatensor::gst
