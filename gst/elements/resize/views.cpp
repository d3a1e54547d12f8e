#include "gst/elements/resize/views.hpp"

namespace cudatensor::gst {
namespace {

// Users count from the corner of what is visible, and kernels from that of the stored picture.
Rect in_picture(const Rect& rect, const VideoFrame& frame) {
  const Rect clipped = intersect(rect, Rect::of(frame.visible.size()));
  return {clipped.x + frame.visible.x, clipped.y + frame.visible.y, clipped.width, clipped.height};
}

}  // namespace

Slot SlotView::record(const Size& image, const Fit& fit) const {
  Placement placement = place(view, image, fit);
  placement.to_frame[2] -= frame->visible.x;
  placement.to_frame[5] -= frame->visible.y;
  Slot slot = frame->slot;
  slot.content = placement.content;
  if (!placement.content.empty()) slot.to_frame = placement.to_frame;
  slot.region = region;
  return slot;
}

SlotView whole_view(const VideoFrame& frame, const ResizeRecipe& recipe) {
  const Rect whole = Rect::of(frame.visible.size());
  const Rect crop = recipe.crop.value_or(whole);
  require(intersect(crop, whole) == crop, "crop is ", crop, ", which is not within the ",
          whole.size(), " frame of source ", frame.slot.source);
  return {&frame,
          {.picture = {.size = frame.stored},
           .crop = in_picture(crop, frame),
           .orientation = recipe.orientation.value_or(frame.orientation),
           .pixel_aspect = frame.format->pixel_aspect()}};
}

std::vector<SlotView> slot_views(std::span<const VideoFrame> frames, const ResizeRecipe& recipe,
                                 bool rois) {
  std::vector<SlotView> views;
  views.reserve(frames.size());
  for (const VideoFrame& frame : frames) {
    const SlotView whole = whole_view(frame, recipe);
    if (!rois) {
      views.push_back(whole);
      continue;
    }
    for (const Region& region : frame.regions()) {
      SlotView& part = views.emplace_back(whole);
      part.view.crop = intersect(in_picture(region.rect, frame), whole.view.area());
      part.region = region;
    }
  }
  return views;
}

std::vector<Frame> read_views(std::span<const SlotView> views, Job& job) {
  std::vector<Frame> frames;
  frames.reserve(views.size());
  for (size_t i = 0; i < views.size(); ++i) {
    const bool is_read = i > 0 && views[i].frame == views[i - 1].frame;
    frames.push_back(views[i].view);
    frames[i].picture = is_read ? frames[i - 1].picture : job.read(*views[i].frame);
  }
  return frames;
}

}  // namespace cudatensor::gst
