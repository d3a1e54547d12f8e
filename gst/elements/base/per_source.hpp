#pragma once

#include <map>
#include <utility>

#include "gst/core/slot.hpp"
#include "gst/elements/base/events.hpp"

namespace cudatensor::gst {

/// What an element keeps for each source. A source is forgotten when it leaves its batch, and when
/// its frames are counted from the start again. What a seek does is up to the element.
template <class T>
class PerSource {
 public:
  /// That of the slot's source, made new if the source is. Ask for the slots in their order.
  /// `retire` gets what is forgotten here, in case queued work still uses it.
  template <class Retire>
  T& of(const Slot& slot, const Retire& retire) {
    Entry& entry = entries_[slot.source];
    if (entry.starts_again_at(slot)) retire(std::exchange(entry.value, {}));
    entry.frame = slot.frame;
    entry.pts = slot.pts;
    entry.time = slot.time;
    return entry.value;
  }

  T& of(const Slot& slot) {
    return of(slot, [](T&& /*forgotten*/) {});
  }

  /// For each event that passes the element.
  template <class Retire>
  void follow(GstEvent* event, const Retire& retire) {
    const std::optional<int> left = parse_source_left(event);
    if (auto gone = left ? entries_.extract(*left) : typename decltype(entries_)::node_type())
      retire(std::move(gone.mapped().value));
  }

  void follow(GstEvent* event) {
    follow(event, [](T&& /*forgotten*/) {});
  }

  template <class Use>
  void for_each(const Use& use) {
    for (auto& [source, entry] : entries_) use(entry.value);
  }

  void clear() { entries_.clear(); }

 private:
  struct Entry {
    T value{};
    // Of the slot before.
    int64_t frame = 0;
    std::optional<int64_t> pts;
    int64_t time = 0;

    bool starts_again_at(const Slot& slot) const {
      // As from videorate or imagefreeze: it arrived once, and is shown again later.
      const bool is_repeat = slot.time == time && slot.pts != pts;
      return slot.frame < frame || (slot.frame == 0 && !slot.region && !is_repeat);
    }
  };

  std::map<int, Entry> entries_;
};

}  // namespace cudatensor::gst
