// How boxes, zones, lines and captions look.
#pragma once

#include "gst/elements/output/overlay/lettering.hpp"
#include "gst/elements/output/overlay/shot.hpp"

namespace cudatensor::gst {

/// Adds figures to a drawing for the picture that lies at `place`, in sizes that suit it.
class Annotator {
 public:
  Annotator(Drawing& drawing, Lettering& lettering, const Rect& place);

  void annotate(const Shot& shot);

  /// At the top left. A long one loses its start, where URIs are alike.
  void caption(const std::string& text);

  /// Dims the picture, and says why in its middle.
  void notice(const std::string& text);

 private:
  Point at(const Point& share) const;
  void label(const std::string& text, const Point& point, const Point& pivot, const Rgba& color);
  void draw(const Tally::Zone& zone);
  void draw(const Tally::Line& line);
  void name(const Tally::Zone& zone);
  void name(const Tally::Line& line);

  Drawing& drawing_;
  Lettering& lettering_;
  Rect place_;
  double stroke_;
  int letters_;
};

}  // namespace cudatensor::gst
