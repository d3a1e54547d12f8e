#pragma once

#include <algorithm>
#include <cstdint>
#include <ostream>

#include "tensor/portability.hpp"

namespace cudatensor {

struct Point {
  double x = 0;
  double y = 0;

  friend bool operator==(const Point& a, const Point& b) { return a.x == b.x && a.y == b.y; }
};

struct Size {
  int width = 0;
  int height = 0;

  friend bool operator==(const Size& a, const Size& b) {
    return a.width == b.width && a.height == b.height;
  }
  friend std::ostream& operator<<(std::ostream& out, const Size& size) {
    return out << size.width << 'x' << size.height;
  }
};

struct Rect {
  int x = 0;
  int y = 0;
  int width = 0;
  int height = 0;

  static Rect of(const Size& size) { return {0, 0, size.width, size.height}; }

  Size size() const { return {width, height}; }
  CUDATENSOR_HD bool empty() const { return width <= 0 || height <= 0; }

  friend bool operator==(const Rect& a, const Rect& b) {
    return a.x == b.x && a.y == b.y && a.size() == b.size();
  }
  friend std::ostream& operator<<(std::ostream& out, const Rect& rect) {
    return out << rect.x << ',' << rect.y << ',' << rect.width << ',' << rect.height;
  }
};

/// What the two have in common; all zeros if that is nothing.
inline Rect intersect(const Rect& a, const Rect& b) {
  const int left = std::max(a.x, b.x);
  const int top = std::max(a.y, b.y);
  const int64_t right = std::min(int64_t{a.x} + a.width, int64_t{b.x} + b.width);
  const int64_t bottom = std::min(int64_t{a.y} + a.height, int64_t{b.y} + b.height);
  if (right <= left || bottom <= top) return {};
  return {left, top, static_cast<int>(right - left), static_cast<int>(bottom - top)};
}

}  // namespace cudatensor
