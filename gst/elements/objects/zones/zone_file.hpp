#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gst/elements/objects/class_filter.hpp"
#include "kernels/track/zones.hpp"

namespace cudatensor::gst {

/// A zone or a line.
struct ZoneEntry {
  SharedText name;
  std::vector<Point> points;  ///< A line has two.
  std::optional<std::string> source;
  ClassFilter classes;

  bool is_for(const Slot& frame) const;
};

struct ZoneFile {
  /// Throws, naming the entry and the cause, if anything in it is wrong.
  static ZoneFile read(const std::string& path);

  std::optional<Point> size;  ///< Of the picture on which the points were drawn.
  std::vector<ZoneEntry> zones;
  std::vector<ZoneEntry> lines;
};

}  // namespace cudatensor::gst
