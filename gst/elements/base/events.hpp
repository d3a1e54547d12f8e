// What elements tell the application, and one another, about sources.
#pragma once

#include <optional>
#include <string>

#include "gst/core/ref.hpp"
#include "gst/core/slot.hpp"

namespace cudatensor::gst {

/// Holds as much as its sender knows.
struct SourceEvent {
  const char* event;
  std::optional<int> source;
  SharedText name;
  std::optional<double> value;
  std::string reason;  ///< Why a source was disconnected, or a file has failed.
  std::optional<int64_t> frame;
  std::optional<int64_t> pts;

  // In an event about a track.
  SharedText zone;
  SharedText line;
  std::optional<int64_t> track;
  SharedText label;
  const char* direction = nullptr;

  std::string path;  ///< Of a recording.
  struct Health {
    double fps;
    int64_t dropped;
    std::optional<double> delay;  ///< In seconds.
  };
  std::optional<Health> health;

  static SourceEvent about_frame(const char* event, const Slot& slot);
};

/// Posts it as an element message `cudatensor-event`, with the element's name and the time, and
/// tells each EventListener. Call it with no lock held: a handler may call back into the element.
void post_event(GstElement* element, const SourceEvent& event);

/// Travels downstream behind a source's last frame, once it has ended or its pad is released, so
/// that whoever keeps something for each source can drop it. Its id may come back later.
Ref<GstEvent> make_source_left(int source);

/// None if it is another event.
std::optional<int> parse_source_left(GstEvent* event);

/// Stands in for a buffer whose frames had no regions, and so gave no tensor.
Ref<GstEvent> make_no_regions(SlotTable frames);

/// Null if it is another event.
SlotTable parse_no_regions(GstEvent* event);

/// What a source is called in its slots.
struct SourceIdentity {
  int source = 0;
  SharedText name;  ///< Null: it goes by its URI.
};

/// Asks the cudabatch downstream of a source pad. None if there is no such element.
std::optional<SourceIdentity> query_identity(GstPad* pad);

/// False if it is another query.
bool answer_identity(GstQuery* query, int source, const std::string& name);

/// What the cudarecords downstream want of a camera.
struct Recording {
  std::optional<double> seconds;  ///< Of its coded stream, ahead of an event. None: no clips.
};
Recording query_recording(GstPad* pad);

/// Null if it is another query. Leave it unanswered, so that it goes on.
Recording* recording_in(GstQuery* query);

/// `microseconds` since 1970 as UTC, to the millisecond.
std::string iso_8601(int64_t microseconds);

}  // namespace cudatensor::gst
