// What one source's tracks do in its zones and at its lines.
#pragma once

#include <map>
#include <memory>

#include "gst/core/objects.hpp"
#include "gst/elements/base/events.hpp"
#include "gst/elements/objects/track_time.hpp"
#include "gst/elements/objects/zones/zone_file.hpp"

namespace cudatensor::gst {

enum class Anchor { bottom, center };

class ZoneCounter {
 public:
  struct Rules {
    std::shared_ptr<const ZoneFile> file;
    Anchor anchor;
    double lost_seconds;
  };
  using Events = std::vector<SourceEvent>;

  /// `turn` makes the frame upright.
  Tally follow(const Objects& objects, size_t frame, const Orientation& turn, const Rules& rules,
               Events& events);

  /// The counts stay.
  void end_tracks(Events& events);

 private:
  struct Stay {
    Presence presence;
    double since = 0;
  };

  /// Its stays and passages go by their entries' names, and so outlast a new file.
  struct Visitor {
    double seen_at = 0;
    // The class that it has mostly had, and by how many frames that leads.
    int class_id = 0;
    SharedText label;
    int lead = 0;
    std::map<std::string, Stay> stays;
    std::map<std::string, Passage> passages;

    void vote(int own_class, const SharedText& own_label);
  };

  void adopt(const std::shared_ptr<const ZoneFile>& file, Events& events);
  void end(int64_t track, Visitor& visitor, Events& events);
  SourceEvent about(const char* event, int64_t track, const Visitor& visitor) const;
  SourceEvent exit_of(int64_t track, const Visitor& visitor, const std::string& zone) const;
  SourceEvent count(int64_t track, const Visitor& visitor, const std::string& line, Direction way);

  std::shared_ptr<const ZoneFile> file_;
  FrameClock clock_;
  Slot frame_;  // The latest.
  double now_ = 0;
  std::map<int64_t, Visitor> visitors_;
  std::map<std::string, Tally::Line> totals_;
};

}  // namespace cudatensor::gst
