// Which part of which frame each of cudaresize's slots shows.
#pragma once

#include <span>
#include <vector>

#include "gst/core/objects.hpp"
#include "gst/elements/resize/settings.hpp"

namespace cudatensor::gst {

struct SlotView {
  const VideoFrame* frame;
  Frame view;  ///< Its picture has a size, and as yet no pixels.
  std::optional<Region> region;

  /// The slot's record in an image of this size.
  Slot record(const Size& image, const Fit& fit) const;
};

/// The whole frame, or its `crop`. Throws if that is not within the frame.
SlotView whole_view(const VideoFrame& frame, const ResizeRecipe& recipe);

/// One for each frame. With `rois`, one for each chosen object and region of the frames, clipped to
/// the whole view.
std::vector<SlotView> slot_views(std::span<const VideoFrame> frames,
                                 const std::optional<Objects>& objects, const ResizeRecipe& recipe);

/// The views with their pixels. A frame is read once, however many of its regions follow each
/// other.
std::vector<Frame> read_views(std::span<const SlotView> views, Job& job);

}  // namespace cudatensor::gst
