#include "gst/elements/batch_queue.hpp"

#include <algorithm>

namespace cudatensor::gst {

void BatchQueue::add_source(int id) {
  Source& source = sources_[id];
  source.ended = source.removed = false;
}

void BatchQueue::remove_source(int id) {
  Source& source = sources_.at(id);
  source.ended = source.removed = true;
}

void BatchQueue::clear() {
  std::erase_if(sources_, [](const auto& item) { return item.second.removed; });
  for (auto& [id, source] : sources_) source = {};
  restart();
}

void BatchQueue::push(int id, Entry entry) {
  Source& source = sources_.at(id);
  if (!GST_CLOCK_TIME_IS_VALID(entry.time)) entry.time = source.next_time;
  source.next_time = entry.time + 1;
  source.entries.push_back(std::move(entry));
}

BatchQueue::Source* BatchQueue::earliest_source() {
  Source* earliest = nullptr;
  for (auto& [id, source] : sources_) {
    if (source.entries.empty()) {
      if (!source.ended) return nullptr;
    } else if (earliest == nullptr ||
               source.entries.front().time < earliest->entries.front().time) {
      earliest = &source;
    }
  }
  return earliest;
}

std::optional<BatchQueue::Batch> BatchQueue::pop(size_t batch_size) {
  while (filling_.frames.size() < batch_size) {
    Source* source = earliest_source();
    if (source == nullptr) break;
    Entry entry = std::move(source->entries.front());
    source->entries.pop_front();
    if (!entry.frame) continue;
    if (filling_.frames.empty()) filling_.time = std::max(filling_.time, entry.time);
    if (GST_CLOCK_TIME_IS_VALID(entry.duration) && entry.time + entry.duration > filling_.time) {
      filling_.duration = entry.time + entry.duration - filling_.time;
    }
    filling_.frames.push_back(std::move(*entry.frame));
  }
  std::erase_if(sources_, [](const auto& item) {
    return item.second.removed && item.second.entries.empty();
  });

  const bool is_due = filling_.frames.size() == batch_size || all_drained();
  if (filling_.frames.empty() || !is_due) return std::nullopt;
  return std::exchange(filling_, {.time = filling_.time});
}

bool BatchQueue::all_drained() const {
  return std::all_of(sources_.begin(), sources_.end(), [](const auto& item) {
    return item.second.ended && item.second.entries.empty();
  });
}

bool BatchQueue::is_finished() const {
  return !sources_.empty() && all_drained() && filling_.frames.empty();
}

}  // namespace cudatensor::gst
