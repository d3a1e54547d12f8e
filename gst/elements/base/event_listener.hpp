// A way for elements to hear their pipeline's events. The bus would not do: the application may
// never read it, or replace its handler.
#pragma once

#include <functional>

#include "gst/core/ref.hpp"

namespace cudatensor::gst {

/// While it exists, `hear` gets the fields of each event in the pipeline of `element`.
class EventListener {
 public:
  /// Runs on the senders' threads, perhaps several at once, and must not throw. A call may outlast
  /// the listener, though not its element.
  using Hear = std::function<void(GstElement* sender, const GstStructure* fields)>;

  EventListener(GstElement* element, Hear hear);
  EventListener(const EventListener&) = delete;
  EventListener& operator=(const EventListener&) = delete;
  ~EventListener();

  static void tell_all(GstElement* sender, const GstStructure* fields);
};

}  // namespace cudatensor::gst
