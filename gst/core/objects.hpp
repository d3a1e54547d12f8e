// Detected objects. They travel as the tensors `objects.*`, and this is their form on the host.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "gst/core/ref.hpp"
#include "gst/core/shared_tensor.hpp"

namespace cudatensor::gst {

namespace object_tensors {
inline constexpr const char* kCount = "objects.count";
inline constexpr const char* kBoxes = "objects.boxes";
inline constexpr const char* kScores = "objects.scores";
inline constexpr const char* kClasses = "objects.classes";
inline constexpr const char* kLabels = "objects.labels";
inline constexpr const char* kTracks = "objects.tracks";
}  // namespace object_tensors

/// In the frame's continuous pixels.
struct Box {
  double left, top, right, bottom;

  /// Throws unless the edges are in order, and within a range that Rect can hold.
  void check() const;

  /// With each edge at the nearest pixel. Empty if check() would throw.
  Rect rounded() const;

  /// From a frame of `size`, which `turn` makes upright, to an upright picture of `extent`.
  Box upright(const Size& size, const Orientation& turn, const Point& extent) const;
};

struct Object {
  Box box;
  float score = 0;
  int class_id = 0;
  int label = -1;  ///< An index into the labels beside it.
  int64_t track = -1;
};

/// What cudazones has counted for one frame's source, up to that frame. Points are shares of the
/// upright picture, from 0 to 1.
struct Tally {
  struct Zone {
    std::string name;
    std::vector<Point> corners;
    std::vector<size_t> objects;  ///< Those inside, by their places in the frame's list.
  };
  struct Line {
    std::string name;
    int64_t in = 0;
    int64_t out = 0;
    std::vector<Point> ends;
  };

  Slot frame;
  std::vector<Zone> zones;
  std::vector<Line> lines;
};

/// A buffer's objects: a list for each of its frames, best score first.
struct Objects {
  std::vector<Slot> frames;
  std::vector<std::vector<Object>> lists;
  Labels labels;
  bool has_tracks = false;
  std::shared_ptr<const std::vector<Tally>> tallies;

  /// Null if the frame has none.
  const Tally* tally_of(size_t frame) const;

  static Objects none_in(std::vector<Slot> frames);

  /// Null if it has none.
  SharedText label_of(const Object& object) const;

  /// Replaces a frame's list with objects whose labels are indices into `names`.
  void set(size_t frame, std::vector<Object> list, const Labels& names);
};

/// Whether the buffer has the four tensors that objects need. It does not check their types.
bool has_objects(GstBuffer* buffer);

inline bool is_part_of_objects(std::string_view tensor) { return tensor.starts_with("objects."); }

/// The objects in each of `frames`, which are the buffer's; if that is null, in each slot of their
/// tensors. Blocks until those are on the host, and throws if their types or shapes are wrong.
std::optional<Objects> read_objects(GstBuffer* buffer, const SlotTable& frames);

/// Replaces the objects of a writable buffer with tensors on the host. `slots` has one slot for
/// each list, or is null if the frames are not known yet. The tensors have `rows` rows at least.
void attach_objects(GstBuffer* buffer, const Objects& objects, const SlotTable& slots,
                    int64_t rows);

/// For a writable buffer with objects that is no single video frame: its frames get upstream's
/// metas when they leave cudaunbatch.
void ask_for_export(GstBuffer* buffer);

/// A tensor that owns these items.
template <class T>
SharedTensor host_tensor(const char* name, std::vector<T> items, const Shape& shape) {
  const auto owner = std::make_shared<std::vector<T>>(std::move(items));
  return {.name = name,
          .type = {dtype_of<T>(), shape},
          .storage = std::make_shared<Storage>(owner->data(), owner->size() * sizeof(T), owner)};
}

/// Gives a writable frame batch the objects that its frames brought with them.
void gather_objects(GstBuffer* batch);

}  // namespace cudatensor::gst
