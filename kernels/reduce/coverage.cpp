#include "kernels/reduce/coverage.hpp"

#include <cmath>
#include <utility>

#include "tensor/error.hpp"

namespace cudatensor {
namespace {

/// The start and length of the pixels that `places` span, among `length` from `start`.
std::pair<int, int> span(std::initializer_list<double> places, int start, int length) {
  constexpr double kSlack = 1e-6;  // Of a pixel: rounding must not add a row to an exact edge.
  const auto within = [&](double edge) {
    return static_cast<int>(std::clamp<double>(edge, start, start + length));
  };
  const int first = within(std::floor(std::min(places) + kSlack));
  return {first, within(std::ceil(std::max(places) - kSlack)) - first};
}

/// Appends what `hole` leaves of `rect`, with rows as long as they can be.
void append_rest(const Rect& rect, const Rect& hole, std::vector<Rect>& rest) {
  const Rect cut = intersect(rect, hole);
  if (cut.empty()) return rest.push_back(rect);
  const int right = cut.x + cut.width;
  const int bottom = cut.y + cut.height;
  for (const Rect& side : {Rect{rect.x, rect.y, rect.width, cut.y - rect.y},
                           Rect{rect.x, cut.y, cut.x - rect.x, cut.height},
                           Rect{right, cut.y, rect.x + rect.width - right, cut.height},
                           Rect{rect.x, bottom, rect.width, rect.y + rect.height - bottom}}) {
    if (!side.empty()) rest.push_back(side);
  }
}

}  // namespace

void Coverage::mask(const Rect& rect, const Affine& to_frame) {
  if (content.empty() || rect.empty()) return;
  const auto [a, b, c, d, e, f] = to_frame;
  const double determinant = a * e - b * d;
  require(std::isnormal(determinant) && std::isfinite(c + f),
          "mask: the map from the image to the frame has no inverse");
  double xs[4];
  double ys[4];
  for (int corner = 0; corner < 4; ++corner) {
    const double u = rect.x - c + (corner % 2 == 0 ? 0 : rect.width);
    const double v = rect.y - f + (corner < 2 ? 0 : rect.height);
    xs[corner] = (e * u - b * v) / determinant;
    ys[corner] = (a * v - d * u) / determinant;
  }
  const auto [x, width] = span({xs[0], xs[1], xs[2], xs[3]}, content.x, content.width);
  const auto [y, height] = span({ys[0], ys[1], ys[2], ys[3]}, content.y, content.height);
  if (const Rect hole{x, y, width, height}; !hole.empty()) holes.push_back(hole);
}

Coverage Coverage::interior() const {
  if (content.empty()) return {};
  Coverage inner{{content.x + 1, content.y + 1, content.width - 2, content.height - 2}};
  for (const Rect& hole : holes) {
    const Rect cut = intersect(hole, content);
    if (cut.empty()) continue;
    // It grows into a cross: a pixel off its corner has no neighbour in it.
    inner.holes.push_back({cut.x - 1, cut.y, cut.width + 2, cut.height});
    inner.holes.push_back({cut.x, cut.y - 1, cut.width, cut.height + 2});
  }
  return inner;
}

std::vector<Rect> Coverage::patches() const {
  if (content.empty()) return {};
  std::vector<Rect> patches = {content};
  for (const Rect& hole : holes) {
    for (const Rect& patch : std::exchange(patches, {})) append_rest(patch, hole, patches);
  }
  return patches;
}

}  // namespace cudatensor
