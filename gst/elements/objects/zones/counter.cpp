#include "gst/elements/objects/zones/counter.hpp"

#include <cmath>

namespace cudatensor::gst {
namespace {

// How far a box may waver, as a share of its shorter side.
constexpr double kWavering = 0.2;

struct Standing {
  Point place;
  double margin;
};

// Of the picture on which the zones were drawn.
Point extent_of(const ZoneFile& file, const Slot& frame, const Orientation& turn) {
  const Size size = frame.size.value_or(Size{1, 1});
  const Point stored{1.0 * size.width, 1.0 * size.height};
  return file.size.value_or(turn.transpose ? Point{stored.y, stored.x} : stored);
}

std::vector<Point> in_shares(std::vector<Point> points, const Point& extent) {
  for (Point& point : points) point = {point.x / extent.x, point.y / extent.y};
  return points;
}

// In that picture's pixels.
Standing standing_of(Box box, const Slot& frame, const Orientation& turn,
                     const ZoneCounter::Rules& rules) {
  if (frame.size) box = box.upright(*frame.size, turn, extent_of(*rules.file, frame, turn));
  const double y = rules.anchor == Anchor::bottom ? box.bottom : (box.top + box.bottom) / 2;
  return {{(box.left + box.right) / 2, y},
          kWavering * std::min(box.right - box.left, box.bottom - box.top)};
}

// Null if the source has no entry of that name.
const ZoneEntry* find_entry(const std::vector<ZoneEntry>& entries, const std::string& name,
                            const Slot& frame) {
  const auto found = std::ranges::find_if(
      entries, [&](const ZoneEntry& own) { return *own.name == name && own.is_for(frame); });
  return found != entries.end() ? &*found : nullptr;
}

}  // namespace

void ZoneCounter::Visitor::vote(int own_class, const SharedText& own_label) {
  constexpr int kLongestLead = 30;
  if (lead == 0) class_id = own_class;
  lead = own_class == class_id ? std::min(lead + 1, kLongestLead) : lead - 1;
  if (own_class == class_id) label = own_label;
}

Tally ZoneCounter::follow(const Objects& objects, size_t frame, const Orientation& turn,
                          const Rules& rules, Events& events) {
  frame_ = objects.frames[frame];
  const double before = std::exchange(now_, clock_.time_of(frame_));
  for (auto own = visitors_.begin(); own != visitors_.end();) {
    const bool has_ended =
        now_ < before || has_been_lost(own->second.seen_at, now_, rules.lost_seconds);
    if (has_ended) end(own->first, own->second, events);
    own = has_ended ? visitors_.erase(own) : std::next(own);
  }
  if (file_ != rules.file) adopt(rules.file, events);

  Tally tally{frame_};
  const Point extent = extent_of(*file_, frame_, turn);
  std::vector<const ZoneEntry*> zones;
  for (const ZoneEntry& zone : file_->zones) {
    if (!zone.is_for(frame_)) continue;
    zones.push_back(&zone);
    tally.zones.push_back({*zone.name, in_shares(zone.points, extent)});
  }
  for (size_t i = 0; i < objects.lists[frame].size(); ++i) {
    const Object& object = objects.lists[frame][i];
    const auto [place, margin] = standing_of(object.box, frame_, turn, rules);
    // An object on no track is in a zone or not, but it neither comes nor goes.
    const bool is_tracked = object.track >= 0;
    Visitor passing;
    Visitor& visitor = is_tracked ? visitors_[object.track] : passing;
    visitor.seen_at = now_;
    visitor.vote(object.class_id, objects.label_of(object));
    const auto takes = [&](const ZoneEntry& entry) {
      return entry.classes.passes(visitor.class_id, visitor.label);
    };

    for (size_t z = 0; z < zones.size(); ++z) {
      const std::string& name = *zones[z]->name;
      Stay& stay = visitor.stays[name];
      const bool has_changed = (stay.presence.is_inside() || takes(*zones[z])) &&
                               stay.presence.follow(zones[z]->points, place, margin);
      if (stay.presence.is_inside()) tally.zones[z].objects.push_back(i);
      if (!has_changed || !is_tracked) continue;
      if (stay.presence.is_inside()) {
        stay.since = now_;
        events.emplace_back(about("entered", object.track, visitor)).zone = zones[z]->name;
      } else {
        events.push_back(exit_of(object.track, visitor, name));
      }
    }
    for (const ZoneEntry& line : file_->lines) {
      if (!is_tracked || !line.is_for(frame_)) continue;
      const std::optional<Direction> way =
          visitor.passages[*line.name].follow(line.points[0], line.points[1], place, margin);
      if (way && takes(line)) events.push_back(count(object.track, visitor, *line.name, *way));
    }
  }
  for (const ZoneEntry& line : file_->lines) {
    if (!line.is_for(frame_)) continue;
    const Tally::Line& total = totals_[*line.name];
    tally.lines.push_back({*line.name, total.in, total.out, in_shares(line.points, extent)});
  }
  return tally;
}

// A zone that is gone is left. A line that has moved has not been crossed for that.
void ZoneCounter::adopt(const std::shared_ptr<const ZoneFile>& file, Events& events) {
  for (auto& [number, own] : visitors_) {
    const int64_t track = number;
    Visitor& visitor = own;
    std::erase_if(visitor.stays, [&](const auto& item) {
      const bool is_gone = find_entry(file->zones, item.first, frame_) == nullptr;
      if (is_gone && item.second.presence.is_inside())
        events.push_back(exit_of(track, visitor, item.first));
      return is_gone;
    });
    std::erase_if(visitor.passages, [&](const auto& item) {
      const ZoneEntry* before = find_entry(file_->lines, item.first, frame_);
      const ZoneEntry* now = find_entry(file->lines, item.first, frame_);
      return before == nullptr || now == nullptr || now->points != before->points ||
             file->size != file_->size;
    });
  }
  file_ = file;
}

void ZoneCounter::end_tracks(Events& events) {
  for (auto& [track, visitor] : visitors_) end(track, visitor, events);
  visitors_.clear();
}

void ZoneCounter::end(int64_t track, Visitor& visitor, Events& events) {
  for (auto& [name, passage] : visitor.passages) {
    const std::optional<Direction> way = passage.finish();
    const ZoneEntry* line = find_entry(file_->lines, name, frame_);
    if (way && line != nullptr && line->classes.passes(visitor.class_id, visitor.label))
      events.push_back(count(track, visitor, name, *way));
  }
  for (const auto& [name, stay] : visitor.stays) {
    if (stay.presence.is_inside()) events.push_back(exit_of(track, visitor, name));
  }
}

SourceEvent ZoneCounter::about(const char* event, int64_t track, const Visitor& visitor) const {
  SourceEvent told = SourceEvent::about_frame(event, frame_);
  told.track = track;
  told.label = visitor.label;
  return told;
}

SourceEvent ZoneCounter::exit_of(int64_t track, const Visitor& visitor,
                                 const std::string& zone) const {
  SourceEvent told = about("exited", track, visitor);
  told.zone = share_text(zone);
  told.value = std::round((visitor.seen_at - visitor.stays.at(zone).since) * 1e6) / 1e6;
  return told;
}

SourceEvent ZoneCounter::count(int64_t track, const Visitor& visitor, const std::string& line,
                               Direction way) {
  ++(way == Direction::in ? totals_[line].in : totals_[line].out);
  SourceEvent told = about("crossed", track, visitor);
  told.line = share_text(line);
  told.direction = way == Direction::in ? "in" : "out";
  return told;
}

}  // namespace cudatensor::gst
