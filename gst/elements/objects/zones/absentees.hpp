#pragma once

#include <chrono>

#include "gst/core/objects.hpp"
#include "gst/elements/objects/zones/zone_file.hpp"

namespace cudatensor::gst {

/// The sources and classes that a zone file names and the stream has yet to show. Cameras take a
/// while to connect, and upstream's metas bring their labels one by one.
class Absentees {
 public:
  Absentees() = default;
  explicit Absentees(const ZoneFile& file);

  void note(const Objects& objects);

  /// Whether frames have come for so long that those still absent are probably mistyped.
  bool is_overdue() const;

  /// A warning for each, after which it is forgotten.
  std::vector<std::string> give_up();

 private:
  std::vector<ZoneEntry> sources_;
  std::vector<std::pair<SharedText, std::string>> classes_;  // Each after its entry's name.
  std::optional<std::chrono::steady_clock::time_point> since_;
};

}  // namespace cudatensor::gst
