#pragma once

#include <mutex>
#include <span>

#include "gst/elements/base/events.hpp"
#include "gst/elements/batch/batch/hub.hpp"

namespace cudatensor::gst {

/// How each source has fared since the last report. Any thread may call it.
class Health {
 public:
  /// Forgets what came before. While it is off, a batch costs nothing.
  void restart(bool is_on, const std::map<int, BatchHub::Counts>& counts) {
    const std::lock_guard lock(mutex_);
    is_on_ = is_on;
    counts_ = counts;
    delays_.clear();
  }

  void note_leaving(std::span<const VideoFrame> frames) {
    if (!is_on_) return;
    const int64_t now = g_get_real_time();
    const std::lock_guard lock(mutex_);
    for (const VideoFrame& frame : frames) {
      Delays& own = delays_[frame.slot.source];
      own.microseconds += now - frame.slot.time;
      ++own.frames;
    }
  }

  /// For the last `seconds`, of each source that has `counts`.
  std::map<int, SourceEvent::Health> report(std::map<int, BatchHub::Counts> counts,
                                            double seconds) {
    std::map<int, SourceEvent::Health> all;
    const std::lock_guard lock(mutex_);
    for (const auto& [id, now] : counts) {
      // The id may have gone to a new source.
      const BatchHub::Counts before =
          counts_[id].received <= now.received && counts_[id].dropped <= now.dropped
              ? counts_[id]
              : BatchHub::Counts{};
      all[id] = {static_cast<double>(now.received - before.received) / seconds,
                 static_cast<int64_t>(now.dropped - before.dropped)};
      if (const Delays& own = delays_[id]; own.frames > 0)
        all[id].delay = 1e-6 * static_cast<double>(own.microseconds) / own.frames;
    }
    counts_ = std::move(counts);
    delays_.clear();
    return all;
  }

 private:
  struct Delays {
    int64_t microseconds = 0;
    int frames = 0;
  };

  std::atomic<bool> is_on_ = false;
  std::mutex mutex_;
  std::map<int, BatchHub::Counts> counts_;
  std::map<int, Delays> delays_;
};

}  // namespace cudatensor::gst
