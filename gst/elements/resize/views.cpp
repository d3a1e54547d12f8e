#include "gst/elements/resize/views.hpp"

#include "gst/core/regions.hpp"

namespace cudatensor::gst {
namespace {

// Users count from the corner of what is visible, and kernels from that of the stored picture.
Rect in_picture(const Rect& rect, const VideoFrame& frame) {
  const Rect clipped = intersect(rect, Rect::of(frame.visible.size()));
  return {clipped.x + frame.visible.x, clipped.y + frame.visible.y, clipped.width, clipped.height};
}

SlotView view_of(const Region& region, const SlotView& whole, double margin) {
  SlotView part = whole;
  part.region = region;
  Rect rect = region.rect;
  if (margin > 0 && !rect.empty()) {
    const double x = margin * rect.width / 2;
    const double y = margin * rect.height / 2;
    const double right = static_cast<double>(rect.x) + rect.width;
    const double bottom = static_cast<double>(rect.y) + rect.height;
    rect = Box{rect.x - x, rect.y - y, right + x, bottom + y}.rounded();
    const Rect& visible = whole.frame->visible;
    part.view.surround = {rect.x + visible.x, rect.y + visible.y, rect.width, rect.height};
  }
  part.view.crop = intersect(in_picture(rect, *whole.frame), whole.view.area());
  return part;
}

std::vector<Region> chosen_regions(const VideoFrame& frame, size_t index,
                                   const std::optional<Objects>& objects,
                                   const RegionChoice& choice) {
  std::vector<Region> chosen;
  const auto offer = [&](Region region, std::optional<int> class_id) {
    const int side = std::max(std::min(region.rect.width, region.rect.height), 0);
    if (side >= choice.min_size && choice.classes.passes(class_id, region.label))
      chosen.push_back(std::move(region));
  };
  for (int id = 0; objects && id < std::ssize(objects->lists[index]); ++id) {
    const Size size = objects->frames[index].size.value_or(frame.visible.size());
    require(size == frame.visible.size(), "the objects of source ", frame.slot.source,
            " were found in a frame of ", size, ", and it is now ", frame.visible.size(),
            "; cut them out before the video is scaled or cropped");
    const Object& object = objects->lists[index][id];
    offer({id, object.box.rounded(), true, objects->label_of(object)}, object.class_id);
  }
  for (Region& region : regions_of(frame.buffer.get())) offer(std::move(region), std::nullopt);
  return chosen;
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

std::vector<SlotView> slot_views(std::span<const VideoFrame> frames,
                                 const std::optional<Objects>& objects,
                                 const ResizeRecipe& recipe) {
  std::vector<SlotView> views;
  views.reserve(frames.size());
  for (size_t i = 0; i < frames.size(); ++i) {
    SlotView whole = whole_view(frames[i], recipe);
    if (!recipe.regions) {
      views.push_back(std::move(whole));
      continue;
    }
    for (const Region& region : chosen_regions(frames[i], i, objects, *recipe.regions))
      views.push_back(view_of(region, whole, recipe.regions->margin));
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
