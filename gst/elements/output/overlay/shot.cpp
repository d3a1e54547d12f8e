#include "gst/elements/output/overlay/shot.hpp"

#include <iomanip>

#include "gst/core/regions.hpp"

namespace cudatensor::gst {
namespace {

// A track's score is left out: it would flicker.
Mark mark_of(const Object& object, const SharedText& label, const ClassFilter* blur) {
  std::string text = label ? *label : object.class_id >= 0 ? concat("class ", object.class_id) : "";
  if (object.track >= 0) {
    text += concat(" #", object.track);
  } else if (object.score < 1) {
    text += concat(' ', std::fixed, std::setprecision(2), object.score);
  }
  return {object.box, std::move(text), object.track >= 0 ? object.track : object.class_id,
          blur != nullptr && blur->passes(object.class_id, label)};
}

}  // namespace

std::vector<Shot> shots_of(const Input& input, const std::optional<Objects>& objects,
                           const ClassFilter* blur) {
  std::vector<Shot> shots;
  for (size_t i = 0; i < input.frames().size(); ++i) {
    const VideoFrame& frame = input.frames()[i];
    Shot& shot =
        shots.emplace_back(Shot{&frame, objects ? input.turn_of(*objects, i) : frame.orientation});
    const auto add = [&](const Object& object, const SharedText& label, const Size& size) {
      Mark& mark = shot.marks.emplace_back(mark_of(object, label, blur));
      mark.box = mark.box.upright(size, shot.turn, {1, 1});
    };
    if (objects) {
      const Size size = objects->frames[i].size.value_or(frame.visible.size());
      for (const Object& object : objects->lists[i]) add(object, objects->label_of(object), size);
      if (const Tally* tally = objects->tally_of(i)) shot.tally = *tally;
    }
    for (const Region& region : regions_of(frame.buffer.get())) {
      const auto [x, y, width, height] = region.rect;
      add({{1.0 * x, 1.0 * y, 1.0 * x + width, 1.0 * y + height}, region.score, region.class_id},
          region.label, frame.visible.size());
    }
    if (input.is_batch())
      shot.caption = frame.slot.name ? *frame.slot.name : concat("source ", frame.slot.source);
  }
  return shots;
}

}  // namespace cudatensor::gst
