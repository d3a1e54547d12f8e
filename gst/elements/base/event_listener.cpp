#include "gst/elements/base/event_listener.hpp"

#include <map>
#include <mutex>

#include "gst/core/warnings.hpp"

namespace cudatensor::gst {
namespace {

struct Entry {
  Ref<GstElement> element;
  EventListener::Hear hear;
};
using Entries = std::map<const EventListener*, Entry>;

struct Registry {
  std::mutex mutex;
  Entries entries;

  Entries snapshot() {
    const std::lock_guard lock(mutex);
    return entries;
  }
};

// Never destroyed, because a pipeline may still be running when the process exits.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

}  // namespace

EventListener::EventListener(GstElement* element, Hear hear) {
  const std::lock_guard lock(registry().mutex);
  registry().entries[this] = {Ref<GstElement>::share(element), std::move(hear)};
}

EventListener::~EventListener() {
  const std::lock_guard lock(registry().mutex);
  registry().entries.erase(this);
}

void EventListener::tell_all(GstElement* sender, const GstStructure* fields) {
  const Ref<GstObject> pipeline = pipeline_of(sender);
  for (const auto& [listener, entry] : registry().snapshot()) {
    if (pipeline_of(entry.element.get()).get() == pipeline.get()) entry.hear(sender, fields);
  }
}

}  // namespace cudatensor::gst
