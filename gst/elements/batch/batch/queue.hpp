#pragma once

#include <deque>
#include <map>
#include <memory_resource>
#include <optional>
#include <variant>
#include <vector>

#include "gst/core/video_frame.hpp"

namespace cudatensor::gst {

/// Decides which frames make each batch, and which are dropped. It has no thread, lock or clock:
/// BatchHub supplies them.
///
/// From files, frames leave in order of running time and then of source id, so one can leave only
/// while every source has something queued or has ended. Once a source is live, no source is waited
/// for: a batch leaves when it is full or its first frame has waited for the timeout.
class BatchQueue {
 public:
  struct Rules {
    size_t batch_size = 1;
    size_t max_queue = 2;
    GstClockTime timeout = 0;
    size_t fast_queue = 0;  ///< Among files, what the rate calls for, if that is more.
  };

  struct Entry {
    GstClockTime time =
        GST_CLOCK_TIME_NONE;  ///< Running time; none means just after the entry before.
    GstClockTime duration = GST_CLOCK_TIME_NONE;
    std::optional<VideoFrame> frame;  ///< None for a gap, which only lets the others go on.
    GstClockTime arrival = 0;
    bool is_farewell = false;  ///< Stands behind a source's last frame.
    bool has_ended = false;    ///< This and the name are the farewell's.
    SharedText name;
    bool has_objects = false;
    bool can_wait = false;  ///< Its camera keeps the frames that come meanwhile.
    size_t affordable = 0;  ///< How many such frames the queue of a fast file may grow to.
  };

  struct Batch {
    GstClockTime time = 0;  ///< Never before that of the batch before.
    GstClockTime duration = GST_CLOCK_TIME_NONE;
    std::vector<VideoFrame> frames;
    bool has_objects = false;  ///< One of its frames brings some.
  };

  /// All of this source's frames have left.
  struct Farewell {
    int source;
    bool has_ended;  ///< Whether that is to be told as an event.
    SharedText name;
  };

  /// Nothing is due before this time, unless something is queued. None: not at any time.
  struct Wait {
    GstClockTime until = GST_CLOCK_TIME_NONE;
  };

  /// Every source has ended, and every frame has left.
  struct End {};

  /// The same, but some have only played a segment seek to its end, and may go on.
  struct SegmentDone {};

  using Next = std::variant<Wait, Batch, Farewell, SegmentDone, End>;

  Rules rules;
  bool is_live = false;
  bool downstream_is_busy = false;
  bool is_held_up = false;  ///< A file is awaited, and nothing has come for a while.
  bool stays_open = false;  ///< More sources may come after the last has ended.
  bool is_closed = false;   ///< None will come, so it ends even if it never had one.

  /// Also for one that has ended, and starts again.
  void add_source(int id);

  /// What it has queued still leaves. If it has sent a frame, a farewell follows.
  void end_source(int id, bool is_told = false, SharedText name = nullptr);
  void remove_source(int id);

  bool has_sent(int id) const { return sources_.at(id).has_sent; }

  /// A source rests from the end of a segment to its next one, and is not waited for meanwhile.
  /// Returns whether it did rest.
  bool set_resting(int id, bool is_resting);

  /// Lets it queue a whole batch.
  void deepen(int id) {
    if (const auto found = sources_.find(id); found != sources_.end()) found->second.is_deep = true;
  }

  /// How many have not ended.
  size_t open_sources() const { return open_sources_; }

  /// Drops what a source has queued; it has then not ended.
  void flush_source(int id);

  /// Drops the batch that is being filled, and lets time start again.
  void restart();

  /// Drops everything, and keeps the sources.
  void clear();

  /// Without room a file has to wait, and a live source loses a frame.
  bool has_room(int id, bool source_is_live) const;

  /// How much a source that waits is needed. A file is best woken for several frames at a time.
  enum class Need { none, soon, now };
  Need need_of(int id) const;

  /// Returns whether pop() may now have something new.
  bool push(int id, Entry entry);

  /// How many entries have been queued so far.
  uint64_t pushes() const { return pushes_; }

  /// Drops a live source's oldest frames, until it has room for one more. Returns how many.
  int make_room(int id);

  /// `now` is on the clock of the arrivals; none lets a live batch leave at once.
  Next pop(GstClockTime now);

 private:
  struct Source {
    std::pmr::deque<Entry> entries;
    GstClockTime next_time = 0;
    uint64_t served = 0;  // The higher, the more recently.
    size_t affordable = 0;
    bool has_sent = false;
    bool after_drop = false;
    bool ended = false;
    bool removed = false;
    bool is_resting = false;
    bool is_deep = false;

    bool offers_entry() const { return !entries.empty() && !entries.front().is_farewell; }
    bool is_awaited() const { return entries.empty() && !ended && !is_resting; }
    size_t frames() const;
  };

  size_t length_for(const Source& source) const;
  std::optional<Farewell> pop_farewell();
  std::optional<Wait> fill_in_order();
  std::optional<Wait> fill_fairly(GstClockTime now);
  Next when_empty();
  void count_open_sources();
  bool awaits_a_source() const;
  void take_from(Source& source);
  Batch close_batch();
  size_t frames_queued() const;

  /// Of the sources that offer an entry, the one with the least `key`; null if there is none.
  template <class Key>
  Source* least(const Key& key);

  // Freeing what another thread allocated would take malloc's lock from that thread.
  std::pmr::unsynchronized_pool_resource entry_memory_;
  std::map<int, Source> sources_;
  std::vector<Entry> filling_;
  GstClockTime last_time_ = 0;
  uint64_t pushes_ = 0;
  uint64_t servings_ = 0;
  size_t open_sources_ = 0;
  bool owes_segment_done_ = false;
};

}  // namespace cudatensor::gst
