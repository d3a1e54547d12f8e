#include "gst/elements/output/overlay/mosaic.hpp"

#include <algorithm>
#include <map>

namespace cudatensor::gst {
namespace {

// For pictures of 16:9.
int best_columns(int cells, const Size& size) {
  int best = 1;
  double largest = 0;
  for (int columns = 1; columns <= cells; ++columns) {
    const double own =
        std::min(size.width / (16.0 * columns), size.height / (9.0 * divide_up(cells, columns)));
    if (own > largest || (own == largest && cells % columns == 0)) best = columns;
    largest = std::max(largest, own);
  }
  return best;
}

}  // namespace

void Mosaic::update(std::span<const Shot> shots, GstClockTime now, const Style& style, Job& job) {
  std::map<int, const Shot*> newest;
  for (const Shot& shot : shots) newest[shot.frame->slot.source] = &shot;
  for (Cell& cell : cells_) cell.has_left &= !newest.contains(cell.source);
  for (const auto& [source, shot] : newest) admit(source);
  lay_out(style, job);

  std::vector<const Shot*> shown;
  std::vector<Rect> places;
  for (Cell& cell : cells_) {
    const auto own = newest.find(cell.source);
    if (own == newest.end()) continue;
    cell = {cell.source, cell.place, own->second->caption, now};
    shown.push_back(own->second);
    places.push_back(cell.place);
  }
  painter_.paint(shown, places, style.antialias, job);
}

void Mosaic::admit(int source) {
  if (std::ranges::count(cells_, source, &Cell::source) > 0) return;
  const auto vacant = std::ranges::find_if(cells_, &Cell::has_left);
  if (vacant != cells_.end()) {
    *vacant = {source, vacant->place};
  } else {
    const auto is_later = [&](const Cell& cell) { return cell.source > source; };
    cells_.insert(std::ranges::find_if(cells_, is_later), {source});
  }
}

void Mosaic::lay_out(const Style& style, Job& job) {
  const int count = std::max(static_cast<int>(cells_.size()), 1);
  const int columns = style.columns > 0 ? style.columns : best_columns(count, style.size);
  const Size cell{style.size.width / columns, style.size.height / divide_up(count, columns)};
  std::vector<Painter::Move> moves;
  bool has_changed = painter_.size() != style.size;
  for (int i = 0; i < std::ssize(cells_); ++i) {
    const Rect place{i % columns * cell.width, i / columns * cell.height, cell.width, cell.height};
    has_changed |= place != cells_[i].place;
    moves.push_back({std::exchange(cells_[i].place, place), place});
  }
  if (has_changed) painter_.begin(style.size, moves, job);
}

void Mosaic::mark_silent(GstClockTime now, const Style& style, Job& job) {
  lay_out(style, job);
  for (Cell& cell : cells_) {
    if (cell.is_marked || now <= cell.seen_at + style.patience) continue;
    painter_.mark(cell.place, cell.has_left ? "ended" : "no signal", cell.caption, job);
    cell.is_marked = true;
  }
}

void Mosaic::note_left(int source) {
  for (Cell& cell : cells_) cell.has_left |= cell.source == source;
}

void Mosaic::restart() {
  for (Cell& cell : cells_) cell.seen_at = 0;
}

}  // namespace cudatensor::gst
