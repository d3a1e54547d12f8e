#include "gst/core/regions.hpp"

#include <gst/video/video.h>

#include <algorithm>
#include <atomic>

#include "gst/core/upstream_detections.hpp"
#include "gst/core/value_meta.hpp"

namespace cudatensor::gst {
namespace {

using RegionMeta = GstVideoRegionOfInterestMeta;

// The parameter that holds what the meta's own fields cannot.
constexpr const char* kOurs = "cudatensor";

// In the stored picture's pixels. A detection cannot be marked in any other way.
struct Exported {
  static constexpr const char* kName = "GstCudaExportedObjectsMeta";
  std::vector<Region> regions;
};

bool is_among(const std::vector<Region>& others, const Region& region) {
  const auto text = [](const SharedText& label) { return label ? label->c_str() : nullptr; };
  return std::ranges::any_of(others, [&](const Region& other) {
    return other.rect == region.rect && g_strcmp0(text(other.label), text(region.label)) == 0;
  });
}

// In unsigned arithmetic, since a meta may hold anything.
Rect moved(const Rect& rect, guint right, guint down) {
  return {static_cast<int>(rect.x + right), static_cast<int>(rect.y + down), rect.width,
          rect.height};
}

Rect to_stored(const Rect& rect, GstBuffer* frame) {
  const GstVideoCropMeta* crop = gst_buffer_get_video_crop_meta(frame);
  return crop != nullptr ? moved(rect, crop->x, crop->y) : rect;
}

Rect to_visible(const Rect& rect, GstBuffer* frame) {
  const GstVideoCropMeta* crop = gst_buffer_get_video_crop_meta(frame);
  return crop != nullptr ? moved(rect, -crop->x, -crop->y) : rect;
}

std::vector<RegionMeta*> region_metas(GstBuffer* frame) {
  std::vector<RegionMeta*> metas;
  gpointer state = nullptr;
  while (GstMeta* meta = gst_buffer_iterate_meta_filtered(
             frame, &state, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE))
    metas.push_back(reinterpret_cast<RegionMeta*>(meta));
  return metas;
}

GstStructure* our_fields(RegionMeta* meta) {
  if (GstStructure* known = gst_video_region_of_interest_meta_get_param(meta, kOurs)) return known;
  GstStructure* fields = gst_structure_new_empty(kOurs);
  gst_video_region_of_interest_meta_add_param(meta, fields);
  return fields;
}

Region read_meta(RegionMeta* meta) {
  // Some detectors cast negative numbers into the unsigned fields.
  Rect rect{static_cast<int>(meta->x), static_cast<int>(meta->y), static_cast<int>(meta->w),
            static_cast<int>(meta->h)};
  const char* label = g_quark_to_string(meta->roi_type);
  if (const GstStructure* ours = gst_video_region_of_interest_meta_get_param(meta, kOurs)) {
    gst_structure_get(ours, "x", G_TYPE_INT, &rect.x, "y", G_TYPE_INT, &rect.y, "width", G_TYPE_INT,
                      &rect.width, "height", G_TYPE_INT, &rect.height, nullptr);
    if (const char* own = gst_structure_get_string(ours, "label")) label = own;
  }
  Region region{.id = meta->id, .rect = rect, .label = share_text(label != nullptr ? label : "")};
  if (const GstStructure* found = gst_video_region_of_interest_meta_get_param(meta, "detection")) {
    if (double score = 0; gst_structure_get_double(found, "confidence", &score))
      region.score = static_cast<float>(score);
    gst_structure_get_int(found, "label_id", &region.class_id);
  }
  return region;
}

// Upstream's elements cannot read a negative corner, so they see the rectangle cut off at 0.
void set_rect(RegionMeta* meta, const Rect& rect) {
  const auto set_side = [](int start, int length, guint& own_start, guint& own_length) {
    own_start = std::max(start, 0);
    own_length = std::max<int64_t>(int64_t{length} + std::min(start, 0), 0);
  };
  set_side(rect.x, rect.width, meta->x, meta->w);
  set_side(rect.y, rect.height, meta->y, meta->h);
  if (rect.x >= 0 && rect.y >= 0) return;
  gst_structure_set(our_fields(meta), "x", G_TYPE_INT, rect.x, "y", G_TYPE_INT, rect.y, "width",
                    G_TYPE_INT, rect.width, "height", G_TYPE_INT, rect.height, nullptr);
}

// GLib keeps each quark for good, so labels that never repeat, such as number plates, must not all
// become one.
GQuark type_for(const SharedText& label) {
  constexpr int kMostTypes = 4096;
  static std::atomic<int64_t> types = 0;
  if (const GQuark known = label ? g_quark_try_string(label->c_str()) : 0) return known;
  return g_quark_from_string(label && types++ < kMostTypes ? label->c_str() : "region");
}

RegionMeta* add_meta(GstBuffer* frame, const Region& stored) {
  const GQuark type = type_for(stored.label);
  RegionMeta* meta = gst_buffer_add_video_region_of_interest_meta_id(frame, type, 0, 0, 0, 0);
  meta->id = stored.id;
  set_rect(meta, stored.rect);
  const std::string label = stored.label ? *stored.label : "";
  if (label != g_quark_to_string(type)) {
    gst_structure_set(our_fields(meta), "label", G_TYPE_STRING,
                      take_string(g_utf8_make_valid(label.c_str(), -1)).c_str(), nullptr);
  }
  return meta;
}

}  // namespace

std::vector<Region> regions_of(GstBuffer* frame) {
  std::vector<Region> regions;
  for (RegionMeta* meta : region_metas(frame)) regions.push_back(read_meta(meta));
  std::vector<Region> detections = upstream_detections::read(frame);
  std::erase_if(detections, [&](const Region& found) { return is_among(regions, found); });
  regions.insert(regions.end(), detections.begin(), detections.end());
  if (const Exported* exported = Meta<Exported>::find(frame))
    std::erase_if(regions, [&](const Region& found) { return is_among(exported->regions, found); });
  for (Region& region : regions) region.rect = to_visible(region.rect, frame);
  return regions;
}

void add_region(GstBuffer* frame, const Region& region) {
  Region stored = region;
  stored.rect = to_stored(region.rect, frame);
  add_meta(frame, stored);
}

void export_objects(GstBuffer* frame) {
  const std::optional<Objects> objects = read_objects(frame, make_table({Slot{}}));
  if (!objects) return;
  std::vector<Region>& exported = Meta<Exported>::find_or_add(frame).regions;
  const std::vector<Region> before = exported;
  for (RegionMeta* meta : region_metas(frame)) {
    if (is_among(before, read_meta(meta))) gst_buffer_remove_meta(frame, &meta->meta);
  }
  int id = 0;
  for (const Object& object : objects->lists.front()) {
    const SharedText label = objects->label_of(object);
    Region region{.id = id++,
                  .rect = to_stored(object.box.rounded(), frame),
                  .label = label ? label : share_text(std::to_string(object.class_id))};
    RegionMeta* meta = add_meta(frame, region);
    GstStructure* fields =
        gst_structure_new("detection", "confidence", G_TYPE_DOUBLE, double{object.score},
                          "label_id", G_TYPE_INT, object.class_id, nullptr);
    if (object.track >= 0) gst_structure_set(fields, "track", G_TYPE_INT64, object.track, nullptr);
    gst_video_region_of_interest_meta_add_param(meta, fields);
    upstream_detections::add(frame, meta->roi_type, region.rect, object);
    if (!is_among(exported, region)) exported.push_back(region);
    region.label = share_text(g_quark_to_string(meta->roi_type));
    if (!is_among(exported, region)) exported.push_back(region);
  }
}

void adopt_regions(GstBuffer* frame) {
  for (Region& region : regions_of(frame)) {
    region.rect = to_stored(region.rect, frame);
    Meta<Exported>::find_or_add(frame).regions.push_back(std::move(region));
  }
}

void remove_crop(GstBuffer* frame) {
  GstVideoCropMeta* crop = gst_buffer_get_video_crop_meta(frame);
  if (crop == nullptr) return;
  for (RegionMeta* meta : region_metas(frame))
    set_rect(meta, to_visible(read_meta(meta).rect, frame));
  gst_buffer_remove_meta(frame, &crop->meta);
}

}  // namespace cudatensor::gst
