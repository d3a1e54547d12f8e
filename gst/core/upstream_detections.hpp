// All use of upstream's GstAnalyticsODMtd. Before GStreamer 1.24 there is none, and these do
// nothing. Rectangles are in the pixels of the stored picture.
#pragma once

#include <vector>

#include "gst/core/objects.hpp"

namespace cudatensor::gst::upstream_detections {

std::vector<Region> read(GstBuffer* frame);

/// With its track, if it has one. The buffer must be writable.
void add(GstBuffer* frame, GQuark type, const Rect& rect, const Object& object);

/// Call it after copying all of a buffer's meta: 1.28.0 to 1.28.2 leave the detections behind.
void complete_copy(GstBuffer* from, GstBuffer* to);

}  // namespace cudatensor::gst::upstream_detections
