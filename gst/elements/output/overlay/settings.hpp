#pragma once

#include "gst/elements/base/compute.hpp"
#include "gst/elements/objects/class_filter.hpp"

namespace cudatensor::gst {

struct OverlaySettings : ComputeSettings {
  int width = 0;
  int height = 0;
  int columns = 0;
  bool antialias = false;
  double silent_seconds = 2;
  std::string blur;

  static void describe(PropertyTable<OverlaySettings>& table) {
    using S = OverlaySettings;
    ComputeSettings::describe(table);
    table.add("width", &S::width,
              "The output's width (0: downstream's, or else the frame's, or 1920 for a mosaic)");
    table.range(0, kMaxSide);
    table.add("height", &S::height,
              "The output's height (0: downstream's, or else the frame's, or 1080 for a mosaic)");
    table.range(0, kMaxSide);
    table.add("columns", &S::columns,
              "The columns of a mosaic (0: as many as make its pictures largest)");
    table.range(0, kMaxSlots);
    table.add("antialias", &S::antialias, "Shrink frames smoothly, which takes longer");
    table.add("silent-seconds", &S::silent_seconds,
              "A source of a mosaic is marked when it has given no frame for longer");
    table.range(0, 86400);
    table.add("blur", &S::blur,
              "The classes to make unrecognisable, as labels or numbers with commas between them");
  }

  /// None if nothing is to be blurred.
  std::optional<ClassFilter> blurred() const {
    return split_list(blur).empty() ? std::nullopt : std::optional(ClassFilter("blur", blur));
  }

  void check() const { blurred(); }
};

}  // namespace cudatensor::gst
