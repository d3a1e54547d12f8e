#include "gst/elements/batch/batch/stall_watch.hpp"

namespace cudatensor::gst {

template <class Edit>
void StallWatch::change(const Edit& edit) {
  const std::lock_guard lock(mutex_);
  edit();
  changed_.wake();
}

void StallWatch::start() {
  change([&] {
    for (auto& [id, source] : sources_) source = {};
    running_ = {};
    any_is_live_ = false;
    is_started_ = true;
  });
}

void StallWatch::stop() {
  change([&] { is_started_ = false; });
}

void StallWatch::set_timeout(GstClockTime timeout) {
  change([&] { timeout_ = std::min<GstClockTime>(timeout, G_MAXINT64); });
}

void StallWatch::set_report_interval(GstClockTime interval) {
  change([&] {
    report_interval_ = interval;
    last_report_ = running_.now();
  });
}

void StallWatch::set_clock(const RunningClock& running) {
  change([&] {
    running_ = running;
    last_report_ = running.now();
    for (auto& [id, source] : sources_) source.last_frame = running.now();
  });
}

void StallWatch::add(int source) {
  change([&] { sources_[source] = {.last_frame = running_.now()}; });
}

void StallWatch::remove(int source) {
  change([&] { sources_.erase(source); });
}

// The application may ask about a source's latency while it is being removed.
void StallWatch::set_live(int source, bool is_live) {
  change([&] {
    if (const auto found = sources_.find(source); found != sources_.end())
      found->second.is_live = is_live;
    any_is_live_ |= is_live;
  });
}

void StallWatch::set_ended(int source, bool has_ended) {
  change([&] { sources_.at(source).has_ended = has_ended; });
}

bool StallWatch::note_frame(int source, const SharedText& name) {
  const std::lock_guard lock(mutex_);
  Source& own = sources_.at(source);
  own.last_frame = running_.now();
  own.name = name;
  if (own.has_stalled) changed_.wake();
  return std::exchange(own.has_stalled, false);
}

std::optional<StallWatch::Alarm> StallWatch::wait() {
  std::unique_lock lock(mutex_);
  while (is_started_) {
    std::pair<const int, Source>* quietest = nullptr;
    for (auto& item : sources_) {
      const Source& source = item.second;
      // Among live sources, one that has not said what it is counts as live too.
      if (!source.is_live.value_or(any_is_live_) || source.has_stalled || source.has_ended)
        continue;
      if (quietest == nullptr || source.last_frame < quietest->second.last_frame) quietest = &item;
    }
    const GstClockTime now = running_.now();
    const bool can_stall = quietest != nullptr && timeout_ > 0 && GST_CLOCK_TIME_IS_VALID(now);
    const GstClockTime due =
        can_stall ? quietest->second.last_frame + timeout_ : GST_CLOCK_TIME_NONE;
    if (can_stall && now >= due) {
      quietest->second.has_stalled = true;
      return Alarm{{{quietest->first, quietest->second.name}}};
    }
    const bool reports = report_interval_ > 0 && GST_CLOCK_TIME_IS_VALID(now);
    const GstClockTime report_due = reports ? last_report_ + report_interval_ : GST_CLOCK_TIME_NONE;
    if (reports && now >= report_due) {
      Alarm report{.report_seconds =
                       1e-9 * static_cast<double>(now - std::exchange(last_report_, now))};
      for (const auto& [id, source] : sources_) {
        if (!source.has_ended) report.sources[id] = source.name;
      }
      return report;
    }
    changed_.wait(lock, running_, std::min(due, report_due));
  }
  return std::nullopt;
}

}  // namespace cudatensor::gst
