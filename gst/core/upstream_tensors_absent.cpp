#include "gst/core/upstream_tensors.hpp"

namespace cudatensor::gst::upstream_tensors {

std::vector<std::string> names(GstBuffer* /*buffer*/) { return {}; }

std::optional<SharedTensor> find(GstBuffer* /*buffer*/, const std::string& /*name*/) {
  return std::nullopt;
}

void replace(GstBuffer* /*buffer*/, const SharedTensor& /*tensor*/) {}

void remove(GstBuffer* /*buffer*/, std::string_view /*name*/) {}

void complete_copy(GstBuffer* /*from*/, GstBuffer* /*to*/) {}

}  // namespace cudatensor::gst::upstream_tensors
