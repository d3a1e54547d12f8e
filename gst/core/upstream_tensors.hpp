// All use of upstream's GstTensorMeta. Before GStreamer 1.26 there is none, and these do nothing.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gst/core/ref.hpp"
#include "gst/core/shared_tensor.hpp"

namespace cudatensor::gst::upstream_tensors {

/// The ids of those whose type we can read.
std::vector<std::string> names(GstBuffer* buffer);

/// Throws if its type, shape or size is unusable.
std::optional<SharedTensor> find(GstBuffer* buffer, const std::string& name);

/// The entry shares the tensor's memory. The buffer must be writable.
void replace(GstBuffer* buffer, const SharedTensor& tensor);
void remove(GstBuffer* buffer, std::string_view name);

/// Call it after copying a buffer's meta: in 1.26 that leaves the GstTensorMeta behind.
void complete_copy(GstBuffer* from, GstBuffer* to);

}  // namespace cudatensor::gst::upstream_tensors
