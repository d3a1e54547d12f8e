#include "kernels/draw/draw.hpp"

#include <algorithm>

#include "kernels/resize/picture.hpp"
#include "tensor/copy.hpp"
#include "tensor/trace.hpp"

namespace cudatensor {
namespace {

using drawing::Bounds;
using drawing::Figure;
using drawing::Kind;
using drawing::Pixel;
using drawing::Spot;

Spot spot_at(const Point& point) {
  // Far outside any canvas, and still such that a float holds its square.
  constexpr double kFar = 1e6;
  return {static_cast<float>(std::clamp(point.x, -kFar, kFar)),
          static_cast<float>(std::clamp(point.y, -kFar, kFar))};
}

Figure over(const Rect& area, Kind kind, const Rgba& color) {
  const Point corner{1.0 * area.x, 1.0 * area.y};
  return {kind, color, spot_at(corner),
          spot_at({corner.x + std::max(area.width, 0), corner.y + std::max(area.height, 0)})};
}

Bounds bounds_of(const Rect& rect) {
  return {static_cast<int16_t>(rect.x), static_cast<int16_t>(rect.y),
          static_cast<int16_t>(rect.x + rect.width), static_cast<int16_t>(rect.y + rect.height)};
}

constexpr int kTileSide = 32;

void draw_tile(const drawing::Plan& plan, const std::vector<const Figure*>& figures,
               const Bounds& tile) {
  const auto reaches_tile = [&](const Figure* figure) { return figure->reaches(tile); };
  if (std::none_of(figures.begin(), figures.end(), reaches_tile)) return;
  Pixel pixels[kTileSide][kTileSide];
  const auto for_each_pixel = [&](const Bounds& part, const auto& use) {
    for (int y = std::max(part.top, tile.top); y < std::min(part.bottom, tile.bottom); ++y) {
      for (int x = std::max(part.left, tile.left); x < std::min(part.right, tile.right); ++x)
        use(x, y, pixels[y - tile.top][x - tile.left]);
    }
  };
  for_each_pixel(tile, [&](int x, int y, Pixel& pixel) { pixel = Pixel::load(plan.canvas, x, y); });
  for (const Figure* figure : figures) {
    if (!reaches_tile(figure)) continue;
    for_each_pixel(figure->bounds,
                   [&](int x, int y, Pixel& pixel) { paint(plan, *figure, x, y, pixel); });
  }
  for_each_pixel(tile, [&](int x, int y, const Pixel& pixel) { pixel.store(plan.canvas, x, y); });
}

void draw_on_cpu(const drawing::Plan plan, const Size size) {
#pragma omp parallel for schedule(dynamic) firstprivate(plan, size) if (size.height > 8 * kTileSide)
  for (int y = 0; y < size.height; y += kTileSide) {
    const Rect band{0, y, size.width, std::min(kTileSide, size.height - y)};
    std::vector<const Figure*> figures;
    for (int i = 0; i < plan.figure_count; ++i) {
      if (plan.figures[i].reaches(bounds_of(band))) figures.push_back(plan.figures + i);
    }
    for (int x = 0; x < size.width; x += kTileSide)
      draw_tile(plan, figures, bounds_of(intersect(band, {x, y, kTileSide, kTileSide})));
  }
}

template <class T>
size_t append_bytes(const std::vector<T>& items, std::vector<std::byte>& bytes) {
  static_assert(sizeof(T) % 8 == 0, "the next table must be aligned");
  const size_t offset = bytes.size();
  const auto* first = reinterpret_cast<const std::byte*>(items.data());
  bytes.insert(bytes.end(), first, first + items.size() * sizeof(T));
  return offset;
}

}  // namespace

void Drawing::clip_to(const Rect& window) {
  window_ = intersect(window, {0, 0, kMaxSide, kMaxSide});
}

void Drawing::add(Figure figure, double margin) {
  const auto& [from, to] = std::pair(figure.from, figure.to);
  if (!std::isfinite(from.x + from.y + to.x + to.y + margin)) return;
  const auto left = static_cast<int>(std::floor(std::min(from.x, to.x) - margin));
  const auto top = static_cast<int>(std::floor(std::min(from.y, to.y) - margin));
  const auto right = static_cast<int>(std::ceil(std::max(from.x, to.x) + margin));
  const auto bottom = static_cast<int>(std::ceil(std::max(from.y, to.y) + margin));
  const Rect shown = intersect({left, top, right - left, bottom - top}, window_);
  figure.bounds = bounds_of(shown);
  if (!shown.empty()) figures_.push_back(figure);
}

void Drawing::fill(const Rect& area, const Rgba& color) {
  add(over(area, Kind::rectangle, color), 0);
}

void Drawing::fill(const std::vector<Point>& polygon, const Rgba& color) {
  Figure figure{Kind::polygon, color, {INFINITY, INFINITY}, {-INFINITY, -INFINITY}};
  figure.first = static_cast<int>(corners_.size());
  figure.count = static_cast<int>(polygon.size());
  for (const Point& point : polygon) {
    if (std::isnan(point.x + point.y)) return;
    const Spot corner = corners_.emplace_back(spot_at(point));
    figure.from = {std::min(figure.from.x, corner.x), std::min(figure.from.y, corner.y)};
    figure.to = {std::max(figure.to.x, corner.x), std::max(figure.to.y, corner.y)};
  }
  add(figure, 0);
}

void Drawing::line(const Point& from, const Point& to, double width, const Rgba& color) {
  const auto half = static_cast<float>(std::clamp<double>(width, 0, kMaxSide) / 2);
  add({Kind::line, color, spot_at(from), spot_at(to), half}, half);
}

void Drawing::outline(const Point& top_left, const Point& bottom_right, double width,
                      const Rgba& color) {
  const auto half = static_cast<float>(std::clamp<double>(width, 0, kMaxSide) / 2);
  add({Kind::outline, color, spot_at(top_left), spot_at(bottom_right), half}, half);
}

void Drawing::label(int x, int y, const Stencil& stencil, const Rgba& color) {
  const auto [width, height] = stencil.size;
  require(stencil.offset >= 0, "draw: a stencil's offset is ", stencil.offset);
  Figure figure = over({x, y, width, height}, Kind::label, color);
  figure.first = stencil.offset;
  sheet_needed_ = std::max(sheet_needed_, stencil.offset + int64_t{width} * height);
  add(figure, 0);
}

void Drawing::picture(const Rect& area, const Tensor<const uint8_t, 3>& image) {
  require(image.size(0) == 3 && image.count() > 0, "draw: a picture must be [3,H,W], not empty");
  Figure figure = over(area, Kind::picture, {});
  figure.first = static_cast<int>(pictures_.size());
  pictures_.push_back(image);
  add(figure, 0);
}

void Drawing::draw_on(const Tensor<uint8_t, 3>& canvas, const Tensor<const uint8_t, 1>& sheet,
                      const Stream& stream) const {
  const TraceRange range("draw");
  require(canvas.size(0) == 3, "draw: the canvas has ", canvas.size(0), " channels; it needs 3");
  const auto side = [&](int axis) { return std::min<int64_t>(canvas.size(axis), INT32_MAX); };
  const Size size{static_cast<int>(side(2)), static_cast<int>(side(1))};
  check_size("draw", "the canvas", size);
  require(sheet.size(0) >= sheet_needed_ && sheet.is_contiguous(), "draw: the stencils need ",
          sheet_needed_, " bytes in a row, and their sheet has ", sheet.size(0));
  if (figures_.empty()) return;
  drawing::Plan plan{canvas,          figures_.data(),  static_cast<int>(figures_.size()),
                     corners_.data(), pictures_.data(), sheet.data()};
  if constexpr (kWithCuda) {
    if (stream.is_cuda()) {
      std::vector<std::byte> bytes;
      append_bytes(figures_, bytes);
      const size_t corners = append_bytes(corners_, bytes);
      const size_t pictures = append_bytes(pictures_, bytes);
      const Allocation tables = upload_arguments(bytes.data(), bytes.size(), stream);
      const auto* base = static_cast<const std::byte*>(tables.data());
      plan.figures = reinterpret_cast<const Figure*>(base);
      plan.corners = reinterpret_cast<const Spot*>(base + corners);
      plan.pictures = reinterpret_cast<const Tensor<const uint8_t, 3>*>(base + pictures);
      return run_on_cuda(plan, stream);
    }
  }
  draw_on_cpu(plan, size);
}

}  // namespace cudatensor
