#include "gst/elements/batch/batch/queue.hpp"

#include <algorithm>
#include <queue>
#include <tuple>

namespace cudatensor::gst {
namespace {

bool is_frame(const BatchQueue::Entry& entry) { return entry.frame.has_value(); }

}  // namespace

size_t BatchQueue::Source::frames() const {
  return std::count_if(entries.begin(), entries.end(), is_frame);
}

void BatchQueue::add_source(int id) {
  Source& source =
      sources_.try_emplace(id, Source{std::pmr::deque<Entry>(&entry_memory_)}).first->second;
  source.ended = source.removed = false;
  count_open_sources();
}

void BatchQueue::end_source(int id, bool is_told, SharedText name) {
  Source& source = sources_.at(id);
  source.ended = true;
  count_open_sources();
  if (std::exchange(source.has_sent, false))
    source.entries.push_back({.is_farewell = true, .has_ended = is_told, .name = std::move(name)});
}

bool BatchQueue::set_resting(int id, bool is_resting) {
  // The application may seek while a source is being removed.
  const auto found = sources_.find(id);
  if (found == sources_.end()) return false;
  owes_segment_done_ |= is_resting;
  return std::exchange(found->second.is_resting, is_resting);
}

void BatchQueue::count_open_sources() {
  open_sources_ =
      std::ranges::count_if(sources_, [](const auto& item) { return !item.second.ended; });
}

void BatchQueue::remove_source(int id) {
  Source& source = sources_.at(id);
  source.removed = true;
  end_source(id);
  if (source.entries.empty()) sources_.erase(id);
}

void BatchQueue::flush_source(int id) {
  Source& source = sources_.at(id);
  source = {.has_sent = source.has_sent};
  count_open_sources();
}

void BatchQueue::restart() {
  filling_.clear();
  last_time_ = 0;
  owes_segment_done_ = false;
}

void BatchQueue::clear() {
  std::erase_if(sources_, [](const auto& item) { return item.second.removed; });
  for (auto& [id, source] : sources_) source = {};
  is_live = downstream_is_busy = is_held_up = is_closed = false;
  count_open_sources();
  restart();
}

size_t BatchQueue::frames_queued() const {
  size_t frames = filling_.size();
  for (const auto& [id, source] : sources_) frames += source.frames();
  return frames;
}

size_t BatchQueue::length_for(const Source& source) const {
  return std::max(rules.max_queue, is_live ? 0 : std::min(rules.fast_queue, source.affordable));
}

bool BatchQueue::has_room(int id, bool source_is_live) const {
  const Source& source = sources_.at(id);
  const size_t most = std::max(length_for(source), source.is_deep ? rules.batch_size : 0);
  if ((source_is_live ? source.frames() : source.entries.size()) < most) return true;
  // While a batch can still take them, frames are not in excess: or one source would never fill it.
  return is_live && !downstream_is_busy && frames_queued() < rules.batch_size;
}

BatchQueue::Need BatchQueue::need_of(int id) const {
  if (is_live) return has_room(id, false) ? Need::now : Need::none;
  const Source& source = sources_.at(id);
  const size_t queued = source.entries.size();
  // A demuxer's one thread may have to pass this source to reach the one that is awaited.
  if (queued <= (is_held_up ? length_for(source) : 1)) return Need::now;
  return queued <= length_for(source) / 2 ? Need::soon : Need::none;
}

bool BatchQueue::push(int id, Entry entry) {
  Source& source = sources_.at(id);
  if (is_live && !entry.frame) return false;
  if (!GST_CLOCK_TIME_IS_VALID(entry.time)) entry.time = source.next_time;
  source.next_time = entry.time + 1;
  if (entry.frame) {
    entry.frame->slot.discont |= std::exchange(source.after_drop, false);
    source.has_sent = true;
    source.affordable = entry.affordable;
  }
  source.entries.push_back(std::move(entry));
  ++pushes_;
  return is_live || (source.entries.size() == 1 && !awaits_a_source());
}

bool BatchQueue::awaits_a_source() const {
  return std::any_of(sources_.begin(), sources_.end(),
                     [](const auto& item) { return item.second.is_awaited(); });
}

int BatchQueue::make_room(int id) {
  Source& source = sources_.at(id);
  int dropped = 0;
  for (; !has_room(id, true); ++dropped) {
    const auto oldest = std::find_if(source.entries.begin(), source.entries.end(), is_frame);
    const auto after = source.entries.erase(oldest);
    const auto next = std::find_if(after, source.entries.end(), is_frame);
    (next != source.entries.end() ? next->frame->slot.discont : source.after_drop) = true;
  }
  return dropped;
}

BatchQueue::Next BatchQueue::pop(GstClockTime now) {
  if (const auto farewell = pop_farewell()) return *farewell;
  if (const auto wait = is_live ? fill_fairly(now) : fill_in_order()) return *wait;
  if (!filling_.empty()) return close_batch();
  // Only gaps were taken, and a farewell may have come to the front behind them.
  if (const auto farewell = pop_farewell()) return *farewell;
  return when_empty();
}

BatchQueue::Next BatchQueue::when_empty() {
  if (open_sources_ == 0 && (is_closed || (!sources_.empty() && !stays_open))) return End{};
  if (!awaits_a_source() && std::exchange(owes_segment_done_, false)) return SegmentDone{};
  return Wait{};
}

std::optional<BatchQueue::Farewell> BatchQueue::pop_farewell() {
  for (auto& [key, source] : sources_) {
    const int id = key;
    const auto is_its = [&](const Entry& entry) { return entry.frame->slot.source == id; };
    if (source.entries.empty() || source.offers_entry() ||
        std::any_of(filling_.begin(), filling_.end(), is_its))
      continue;
    Entry& last = source.entries.front();
    Farewell farewell{id, last.has_ended, std::move(last.name)};
    source.entries.pop_front();
    if (source.removed && source.entries.empty()) sources_.erase(id);
    return farewell;
  }
  return std::nullopt;
}

template <class Key>
BatchQueue::Source* BatchQueue::least(const Key& key) {
  Source* best = nullptr;
  for (auto& [id, source] : sources_) {
    if (source.offers_entry() && (best == nullptr || key(source) < key(*best))) best = &source;
  }
  return best;
}

std::optional<BatchQueue::Wait> BatchQueue::fill_in_order() {
  using Offer = std::tuple<GstClockTime, int, Source*>;
  std::priority_queue<Offer, std::vector<Offer>, std::greater<>> offers;
  const auto note_offer = [&](int id, Source& source) {
    if (source.offers_entry()) offers.emplace(source.entries.front().time, id, &source);
  };
  bool must_wait = awaits_a_source();
  for (auto& [id, source] : sources_) note_offer(id, source);
  while (filling_.size() < rules.batch_size) {
    if (must_wait) return Wait{};
    if (offers.empty()) break;
    const auto [time, id, earliest] = offers.top();
    offers.pop();
    take_from(*earliest);
    note_offer(id, *earliest);
    must_wait = earliest->is_awaited();
  }
  return std::nullopt;
}

std::optional<BatchQueue::Wait> BatchQueue::fill_fairly(GstClockTime now) {
  GstClockTime first_arrival = filling_.empty() ? GST_CLOCK_TIME_NONE : filling_.front().arrival;
  bool all_ended = true;
  for (const auto& [id, source] : sources_) {
    if (source.offers_entry())
      first_arrival = std::min(first_arrival, source.entries.front().arrival);
    all_ended &= source.ended || source.is_resting;
  }
  const GstClockTime due =
      first_arrival + std::min(rules.timeout, GST_CLOCK_TIME_NONE - first_arrival);
  if (frames_queued() < rules.batch_size && now < due && !all_ended) return Wait{due};

  // By age instead, some cameras of many get nothing under overload.
  while (filling_.size() < rules.batch_size) {
    Source* neglected = least([](const Source& source) { return source.served; });
    if (neglected == nullptr) break;
    take_from(*neglected);
  }
  std::stable_sort(filling_.begin(), filling_.end(),
                   [](const Entry& a, const Entry& b) { return a.arrival < b.arrival; });
  return std::nullopt;
}

void BatchQueue::take_from(Source& source) {
  if (source.entries.front().frame) filling_.push_back(std::move(source.entries.front()));
  source.entries.pop_front();
  source.served = ++servings_;
}

BatchQueue::Batch BatchQueue::close_batch() {
  last_time_ = std::max(last_time_, filling_.front().time);
  Batch batch{.time = last_time_};
  const Entry& last = filling_.back();
  if (GST_CLOCK_TIME_IS_VALID(last.duration) && last.time + last.duration > batch.time) {
    batch.duration = last.time + last.duration - batch.time;
  }
  batch.frames.reserve(filling_.size());
  for (Entry& entry : filling_) {
    batch.frames.push_back(std::move(*entry.frame));
    batch.has_objects |= entry.has_objects;
  }
  filling_.clear();
  return batch;
}

}  // namespace cudatensor::gst
