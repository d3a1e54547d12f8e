#include "gst/elements/output/overlay/annotation.hpp"

#include <cmath>
#include <numbers>

namespace cudatensor::gst {
namespace {

constexpr Rgba kZoneColor{64, 208, 255};
constexpr Rgba kLineColor{255, 214, 10};
constexpr Rgba kDarkPlate{16, 16, 20, 200};

// Bright ones, with hues a golden angle apart, so that near numbers differ most.
Rgba color_of(int64_t identity) {
  const double turns = static_cast<double>(identity % 1'000'000) * (std::numbers::phi - 1) + 0.75;
  const auto channel = [&](double own_hue) {
    const double distance = std::abs(std::remainder(turns - own_hue, 1));
    return static_cast<uint8_t>(90 + 165 * std::clamp(2 - 6 * distance, 0.0, 1.0));
  };
  return {channel(0), channel(1.0 / 3), channel(2.0 / 3)};
}

// Between Unicode's isolates, a name that reads from right to left does not turn its counts round.
std::string isolated(const std::string& name) { return "\u2068" + name + "\u2069"; }

Point between(const Point& a, const Point& b) { return {(a.x + b.x) / 2, (a.y + b.y) / 2}; }

}  // namespace

Annotator::Annotator(Drawing& drawing, Lettering& lettering, const Rect& place)
    : drawing_(drawing), lettering_(lettering), place_(place) {
  const double side = std::sqrt(1.0 * place.width * place.height);
  stroke_ = std::max(side / 300, 1.5);
  letters_ = std::max(static_cast<int>(side / 44), 11);
  drawing.clip_to(place);
}

Point Annotator::at(const Point& share) const {
  return {place_.x + share.x * place_.width, place_.y + share.y * place_.height};
}

// `pivot` is the share of the label that lies at `point`. The label is moved into the picture.
void Annotator::label(const std::string& text, const Point& point, const Point& pivot,
                      const Rgba& color) {
  if (text.empty() || !std::isfinite(point.x + point.y)) return;
  const Stencil stencil = lettering_.of(text, letters_);
  const auto start = [](double wanted, int length, int first, int room) {
    return static_cast<int>(
        std::max<double>(std::min<double>(wanted, first + room - length), first));
  };
  const auto [width, height] = stencil.size;
  drawing_.label(start(point.x - pivot.x * width + 0.5, width, place_.x, place_.width),
                 start(point.y - pivot.y * height + 0.5, height, place_.y, place_.height), stencil,
                 color);
}

void Annotator::annotate(const Shot& shot) {
  for (const Tally::Zone& zone : shot.tally.zones) draw(zone);
  for (const Tally::Line& line : shot.tally.lines) draw(line);
  for (const auto& [box, text, identity, is_blurred] : shot.marks) {
    drawing_.outline(at({box.left, box.top}), at({box.right, box.bottom}), stroke_,
                     color_of(identity));
  }
  for (auto mark = shot.marks.rbegin(); mark != shot.marks.rend(); ++mark) {
    const Box& box = mark->box;
    if (box.right < 0 || box.bottom < 0 || box.left > 1 || box.top > 1) continue;
    const Point corner = at({box.left, box.top});
    label(mark->text, {corner.x - stroke_ / 2, corner.y}, {0, 1}, color_of(mark->identity));
  }
  for (const Tally::Zone& zone : shot.tally.zones) name(zone);
  for (const Tally::Line& line : shot.tally.lines) name(line);
}

void Annotator::draw(const Tally::Zone& zone) {
  std::vector<Point> corners = zone.corners;
  for (Point& corner : corners) corner = at(corner);
  drawing_.fill(corners, kZoneColor.with_alpha(zone.objects.empty() ? 32 : 80));
  for (size_t i = 0; i < corners.size(); ++i)
    drawing_.line(corners[i], corners[(i + 1) % corners.size()], stroke_, kZoneColor);
}

void Annotator::draw(const Tally::Line& line) {
  const Point from = at(line.ends[0]);
  const Point to = at(line.ends[1]);
  drawing_.line(from, to, 1.5 * stroke_, kLineColor);
  // The arrow's measures are in letters' heights, along the line and towards `in`.
  const double scale = letters_ / std::hypot(to.x - from.x, to.y - from.y);
  const Point step{(to.x - from.x) * scale, (to.y - from.y) * scale};
  const Point middle = between(from, to);
  const auto arrow = [&](double along, double in) {
    return Point{middle.x + along * step.x - in * step.y, middle.y + along * step.y + in * step.x};
  };
  for (const Point& tail : {middle, arrow(-0.6, 1.7), arrow(0.6, 1.7)})
    drawing_.line(tail, arrow(0, 2.5), 1.5 * stroke_, kLineColor);
}

void Annotator::name(const Tally::Zone& zone) {
  const Point corner = std::ranges::min(zone.corners, {}, [](Point own) { return own.x + own.y; });
  label(concat(isolated(zone.name), ": ", zone.objects.size()), at(corner), {0, 0}, kZoneColor);
}

// Beside the middle, on the side away from the arrow.
void Annotator::name(const Tally::Line& line) {
  const Point from = at(line.ends[0]);
  const Point to = at(line.ends[1]);
  const double longer = std::max(std::abs(to.x - from.x), std::abs(to.y - from.y));
  label(concat(isolated(line.name), ": ", line.in, " in, ", line.out, " out"), between(from, to),
        {(1 - (to.y - from.y) / longer) / 2, (1 + (to.x - from.x) / longer) / 2}, kLineColor);
}

void Annotator::caption(const std::string& text) {
  const std::string whole = take_string(g_utf8_make_valid(text.c_str(), -1));
  const glong room = std::clamp<glong>(place_.width * 3 / (2 * letters_), 8, 48);
  const glong excess = g_utf8_strlen(whole.c_str(), -1) - room;
  label(excess > 0 ? concat("…", g_utf8_offset_to_pointer(whole.c_str(), excess + 1)) : whole,
        at({0, 0}), {0, 0}, kDarkPlate);
}

void Annotator::notice(const std::string& text) {
  drawing_.fill(place_, Rgba().with_alpha(160));
  Annotator large = *this;
  large.letters_ += letters_ / 2;
  large.label(text, at({0.5, 0.5}), {0.5, 0.5}, {200, 32, 40});
}

}  // namespace cudatensor::gst
