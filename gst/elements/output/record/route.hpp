#pragma once

#include <gst/gst.h>

#include <optional>

namespace cudatensor::gst {

/// What becomes of a source's id on its way from one element to another.
struct Route {
  std::optional<int> batch_id;  ///< That of the last cudabatch's pad on the way.
  bool ends_in_mosaic = false;  ///< Then no frame is the source's own.
};

/// None if what leaves `from` does not reach `to`.
std::optional<Route> find_route(GstElement* from, GstElement* to);

}  // namespace cudatensor::gst
