#include "gst/core/upstream_detections.hpp"

namespace cudatensor::gst::upstream_detections {

std::vector<Region> read(GstBuffer* /*frame*/) { return {}; }

void add(GstBuffer* /*frame*/, GQuark /*type*/, const Rect& /*rect*/, const Object& /*object*/) {}

void complete_copy(GstBuffer* /*from*/, GstBuffer* /*to*/) {}

}  // namespace cudatensor::gst::upstream_detections
