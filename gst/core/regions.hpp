// Upstream's regions and detections on a video buffer. Their metas count pixels from the corner of
// the stored picture. All rectangles here count them from the corner of the crop meta, as slots do.
#pragma once

#include <vector>

#include "gst/core/objects.hpp"

namespace cudatensor::gst {

/// Its GstVideoRegionOfInterestMetas and GstAnalyticsODMtds. A detection that is there in both
/// forms counts once, and those of export_objects() do not count.
std::vector<Region> regions_of(GstBuffer* frame);

// The buffer must be writable for these.

/// Adds a GstVideoRegionOfInterestMeta.
void add_region(GstBuffer* frame, const Region& region);

/// Shows the frame's objects in both of upstream's forms, in place of any that were shown before.
void export_objects(GstBuffer* frame);

/// Its regions have become objects, and from now on count as those of export_objects() do.
void adopt_regions(GstBuffer* frame);

/// For a copy that holds only what the crop meta showed. The regions stay on their pixels.
void remove_crop(GstBuffer* frame);

}  // namespace cudatensor::gst
