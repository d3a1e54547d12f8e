#pragma once

#include <span>

#include "gst/core/engine.hpp"
#include "gst/elements/output/overlay/annotation.hpp"

namespace cudatensor::gst {

/// A picture on the device, which keeps what is painted on it.
class Painter {
 public:
  Painter(GstElement* element, Engine& engine) : lettering_(element, engine.stream()) {}

  Size size() const { return as_picture(canvas_.view()).size; }

  struct Move {
    Rect from, to;
  };

  /// Starts a new picture. It is black, but for the parts that `moves` take from the old one.
  void begin(const Size& size, const std::vector<Move>& moves, Job& job);

  /// Fits each shot's frame into its place, and annotates it. The places have one size.
  void paint(std::span<const Shot* const> shots, std::span<const Rect> places, bool antialias,
             Job& job);

  /// Dims a place, and writes on it.
  void mark(const Rect& place, const std::string& notice, const std::string& caption, Job& job);

  /// `video` has the picture's size.
  void show_in(const VideoFrame& video, Job& job) const;

 private:
  void finish(const Drawing& drawing, Job& job);

  Lettering lettering_;
  DeviceTensor<uint8_t, 3> canvas_;
};

/// The frame as the kernels are to show it, with no pixels yet.
Frame view_of(const Shot& shot);

}  // namespace cudatensor::gst
