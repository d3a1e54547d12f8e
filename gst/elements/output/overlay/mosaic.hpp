#pragma once

#include "gst/elements/output/overlay/painter.hpp"

namespace cudatensor::gst {

/// Which source shows where. Times are running times.
class Mosaic {
 public:
  struct Style {
    Size size;
    int columns = 0;  ///< 0: as many as make the cells largest.
    bool antialias = false;
    GstClockTime patience = 0;  ///< After this long without a frame, a source is marked.
  };

  explicit Mosaic(Painter& painter) : painter_(painter) {}

  /// Paints each source's last shot into its cell.
  void update(std::span<const Shot> shots, GstClockTime now, const Style& style, Job& job);

  void mark_silent(GstClockTime now, const Style& style, Job& job);

  /// The source's cell stays until a new source needs one.
  void note_left(int source);

  /// After a seek, each source's time starts anew.
  void restart();

 private:
  struct Cell {
    int source;
    Rect place;
    std::string caption;
    GstClockTime seen_at = 0;
    bool has_left = false;
    bool is_marked = false;
  };

  void admit(int source);
  void lay_out(const Style& style, Job& job);

  Painter& painter_;
  std::vector<Cell> cells_;
};

}  // namespace cudatensor::gst
