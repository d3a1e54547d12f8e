// What elements tell the application, and one another, about sources.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "gst/core/ref.hpp"

namespace cudatensor::gst {

/// Holds as much as its sender knows.
struct SourceEvent {
  const char* event;  ///< opened, closed, stalled, resumed, disconnected or connected.
  std::optional<int> source;
  std::shared_ptr<const std::string> name;
  std::optional<double> value;
  std::string reason;  ///< Why a source was disconnected.
};

/// Posts it as an element message `cudatensor-event`, with the element's name and the time, and
/// tells each EventListener. Call it with no lock held: a handler may call back into the element.
void post_event(GstElement* element, const SourceEvent& event);

/// Travels downstream behind a source's last frame, once it has ended or its pad is released, so
/// that whoever keeps something for each source can drop it. Its id may come back later.
Ref<GstEvent> make_source_left(int source);

/// None if it is another event.
std::optional<int> parse_source_left(GstEvent* event);

/// `microseconds` since 1970 as UTC, to the millisecond.
std::string iso_8601(int64_t microseconds);

}  // namespace cudatensor::gst
