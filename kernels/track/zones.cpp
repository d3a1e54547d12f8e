#include "kernels/track/zones.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace cudatensor {
namespace {

// Boxes are float32, and a zone may have been scaled.
constexpr double kOnTheEdge = 1e-3;

// Where the point's foot lies on the line: 0 at `from`, and 1 at `to`.
double share_along(const Point& from, const Point& to, const Point& point) {
  const double x = to.x - from.x;
  const double y = to.y - from.y;
  return from == to ? 0 : ((point.x - from.x) * x + (point.y - from.y) * y) / (x * x + y * y);
}

Point point_along(const Point& from, const Point& to, double share) {
  return {from.x + share * (to.x - from.x), from.y + share * (to.y - from.y)};
}

}  // namespace

double distance_outside(const std::vector<Point>& polygon, const Point& point) {
  bool is_inside = false;
  double nearest = HUGE_VAL;
  for (size_t i = 0; i < polygon.size(); ++i) {
    const Point& a = polygon[i];
    const Point& b = polygon[(i + 1) % polygon.size()];
    if ((a.y > point.y) != (b.y > point.y))
      is_inside ^= point.x < point_along(a, b, (point.y - a.y) / (b.y - a.y)).x;
    const Point foot = point_along(a, b, std::clamp(share_along(a, b, point), 0.0, 1.0));
    nearest = std::min(nearest, std::hypot(foot.x - point.x, foot.y - point.y));
  }
  return is_inside || nearest <= kOnTheEdge ? 0 : nearest;
}

bool Presence::follow(const std::vector<Point>& polygon, const Point& place, double margin) {
  const bool is_now = distance_outside(polygon, place) <= (is_inside_ ? margin : 0);
  return std::exchange(is_inside_, is_now) != is_now;
}

std::optional<Direction> Passage::follow(const Point& from, const Point& to, const Point& place,
                                         double margin) {
  const double depth =
      ((to.x - from.x) * (place.y - from.y) - (to.y - from.y) * (place.x - from.x)) /
      std::hypot(to.x - from.x, to.y - from.y);
  if (!(std::abs(depth) > kOnTheEdge)) return std::nullopt;
  if (last_depth_ == 0) {
    is_settled_in_ = depth > 0;
  } else if ((depth > 0) != (last_depth_ > 0)) {
    const double share =
        share_along(from, to, point_along(last_, place, last_depth_ / (last_depth_ - depth)));
    was_between_ends_ = share >= 0 && share <= 1;
  }
  last_ = place;
  last_depth_ = depth;
  return std::abs(depth) > margin ? finish() : std::nullopt;
}

std::optional<Direction> Passage::finish() {
  const bool is_in = last_depth_ > 0;
  if (std::exchange(is_settled_in_, is_in) == is_in || !was_between_ends_) return std::nullopt;
  return is_in ? Direction::in : Direction::out;
}

}  // namespace cudatensor
