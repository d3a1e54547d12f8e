#include "gst/core/upstream_detections.hpp"

#include <gst/analytics/analytics.h>
#include <gst/video/video.h>

#include <algorithm>

namespace cudatensor::gst::upstream_detections {

std::vector<Region> read(GstBuffer* frame) {
  std::vector<Region> regions;
  GstAnalyticsRelationMeta* meta = gst_buffer_get_analytics_relation_meta(frame);
  gpointer state = nullptr;
  GstAnalyticsODMtd found;
  while (meta != nullptr && gst_analytics_relation_meta_iterate(
                                meta, &state, gst_analytics_od_mtd_get_mtd_type(), &found)) {
    Rect rect;
    float score = 1;
    gst_analytics_od_mtd_get_location(&found, &rect.x, &rect.y, &rect.width, &rect.height, &score);
    const char* label = g_quark_to_string(gst_analytics_od_mtd_get_obj_type(&found));
    regions.push_back({.id = static_cast<int>(found.id),
                       .rect = rect,
                       .label = share_text(label != nullptr ? label : ""),
                       .score = score});
  }
  return regions;
}

void add(GstBuffer* frame, GQuark type, const Rect& rect, const Object& object) {
  GstAnalyticsRelationMeta* meta = gst_buffer_get_analytics_relation_meta(frame);
  if (meta == nullptr) meta = gst_buffer_add_analytics_relation_meta(frame);
  // Upstream has no way to take a detection back, so one that is there already only gains its
  // track.
  const std::vector<Region> others = read(frame);
  const auto same = std::ranges::find_if(others, [&](const Region& other) {
    return other.rect == rect && other.label && *other.label == g_quark_to_string(type);
  });
  GstAnalyticsODMtd detection;
  if (same != others.end()) {
    gst_analytics_relation_meta_get_od_mtd(meta, same->id, &detection);
  } else {
    gst_analytics_relation_meta_add_od_mtd(meta, type, rect.x, rect.y, rect.width, rect.height,
                                           object.score, &detection);
  }
  GstAnalyticsTrackingMtd track;
  if (object.track < 0 || gst_analytics_relation_meta_get_direct_related(
                              meta, detection.id, GST_ANALYTICS_REL_TYPE_RELATE_TO,
                              gst_analytics_tracking_mtd_get_mtd_type(), nullptr, &track))
    return;
  gst_analytics_relation_meta_add_tracking_mtd(meta, object.track, GST_CLOCK_TIME_NONE, &track);
  gst_analytics_relation_meta_set_relation(meta, GST_ANALYTICS_REL_TYPE_RELATE_TO, detection.id,
                                           track.id);
}

// They do survive being scaled, so they are scaled by 1.
void complete_copy(GstBuffer* from, GstBuffer* to) {
  auto* whole = reinterpret_cast<GstMeta*>(gst_buffer_get_analytics_relation_meta(from));
  auto* copied = reinterpret_cast<GstMeta*>(gst_buffer_get_analytics_relation_meta(to));
  if (whole == nullptr || copied == nullptr || read(to).size() == read(from).size()) return;
  gst_buffer_remove_meta(to, copied);
  GstVideoInfo any;
  gst_video_info_set_format(&any, GST_VIDEO_FORMAT_GRAY8, 1, 1);
  GstVideoMetaTransform same{&any, &any};
  whole->info->transform_func(to, whole, from, gst_video_meta_transform_scale_get_quark(), &same);
}

}  // namespace cudatensor::gst::upstream_detections
