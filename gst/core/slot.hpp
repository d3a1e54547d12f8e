#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/resize/placement.hpp"

namespace cudatensor::gst {

/// Null if unknown.
using SharedText = std::shared_ptr<const std::string>;

/// Null for an empty text.
inline SharedText share_text(std::string text) {
  return text.empty() ? nullptr : std::make_shared<const std::string>(std::move(text));
}

struct Region {
  int id = 0;  ///< For an object, its place in its frame's list.
  Rect rect;   ///< In the frame's pixels, before it is widened or clipped.
  bool is_object = false;
  SharedText label;
  float score = 1;  ///< This and the class are what upstream's meta says, if it does.
  int class_id = -1;

  friend bool operator==(const Region& a, const Region& b) {
    return a.id == b.id && a.rect == b.rect && a.is_object == b.is_object;
  }
};

class Footage;

/// Where one row of a tensor came from.
struct Slot {
  static constexpr int kNoSource = -1;

  int source = 0;
  SharedText name;
  int64_t frame = 0;     ///< Counted for each source, by the first element that sees it.
  bool discont = false;  ///< A gap precedes this frame.
  std::optional<int64_t> pts;
  std::optional<int64_t> running_time;  ///< Of `pts`, in its own stream.
  std::optional<int64_t> position;      ///< In its file, from the first frame that is shown.
  int64_t time = 0;                     ///< Of arrival, in microseconds since 1970, UTC.
  std::optional<int64_t> captured;      ///< The same, by the camera's own clock.

  std::shared_ptr<Footage> footage;  ///< Its source's coded stream, if that is a cudaurisrc.
  int64_t footage_time = 0;

  std::optional<Size> size;        ///< The frame's.
  std::optional<Rect> content;     ///< The picture's place in the image.
  std::optional<Affine> to_frame;  ///< From the image's pixels to the frame's.
  std::optional<Region> region;

  /// The copies that videorate makes of a frame share its number, and differ in their PTS.
  bool is_of_same_frame(const Slot& other) const {
    return source == other.source && frame == other.frame && pts == other.pts;
  }
};

/// What makes a slot's frame upright: as the model saw it, or else as its tag says.
inline Orientation turn_of(const Slot& slot, const Orientation& tagged) {
  const std::optional<Affine>& map = slot.to_frame;
  return map ? Orientation{(*map)[0] + (*map)[1] < 0, (*map)[3] + (*map)[4] < 0, (*map)[0] == 0}
             : tagged;
}

/// A tensor's valid slots, which come first. Results share their input's table.
using SlotTable = std::shared_ptr<const std::vector<Slot>>;

inline SlotTable make_table(std::vector<Slot> slots) {
  return std::make_shared<const std::vector<Slot>>(std::move(slots));
}

/// The rows from `begin` up to `end`.
struct Rows {
  size_t begin = 0;
  size_t end = 0;

  bool empty() const { return begin == end; }
};

/// Those that come from this frame. A frame's rows are next to one another.
inline Rows rows_of(const Slot& frame, const std::vector<Slot>& slots) {
  Rows rows;
  while (rows.begin < slots.size() && !slots[rows.begin].is_of_same_frame(frame)) ++rows.begin;
  rows.end = rows.begin;
  while (rows.end < slots.size() && slots[rows.end].is_of_same_frame(frame)) ++rows.end;
  return rows.empty() ? Rows{} : rows;
}

}  // namespace cudatensor::gst
