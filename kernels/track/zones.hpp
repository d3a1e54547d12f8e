// Which zones an object is in and which lines it crosses. It runs on the host. The y axis points
// down.
#pragma once

#include <optional>
#include <vector>

#include "kernels/geometry.hpp"

namespace cudatensor {

/// 0 inside the polygon and on its edge, and else the distance to it.
double distance_outside(const std::vector<Point>& polygon, const Point& point);

/// One object's stay in a zone. It begins on the edge, and ends only beyond a margin around the
/// zone, so that an object that wavers there stays.
class Presence {
 public:
  /// Returns whether is_inside() has changed.
  bool follow(const std::vector<Point>& polygon, const Point& place, double margin);

  bool is_inside() const { return is_inside_; }

 private:
  bool is_inside_ = false;
};

/// For a line from left to right, `in` is downwards.
enum class Direction { in, out };

/// One object's way past a line. A crossing counts once the object is beyond a margin on the other
/// side, however slowly it gets there, so one that wavers on the line counts at most once.
class Passage {
 public:
  std::optional<Direction> follow(const Point& from, const Point& to, const Point& place,
                                  double margin);

  /// The crossing of an object that is seen no more, if it has got over but not past the margin.
  std::optional<Direction> finish();

 private:
  Point last_;             // Its latest place off the line,
  double last_depth_ = 0;  // and how far that is on the side that `in` leads to.
  bool is_settled_in_ = false;
  bool was_between_ends_ = false;  // When it last changed sides.
};

}  // namespace cudatensor
