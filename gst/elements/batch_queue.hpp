#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "gst/cudatensor/video_frame.hpp"

namespace cudatensor::gst {

/// Decides which frames make each batch. It has no threads and no lock: cudabatch supplies both.
///
/// Frames leave in order of running time and then of source id, so one can leave only while every
/// source has something queued or has ended.
class BatchQueue {
 public:
  /// A source with this many entries queued has to wait.
  static constexpr size_t kDepth = 2;

  struct Entry {
    GstClockTime time;  ///< Running time; none means just after the source's previous entry.
    GstClockTime duration;
    std::optional<VideoFrame> frame;  ///< None for a gap, which only lets the others go on.
  };

  struct Batch {
    GstClockTime time = 0;  ///< Never before that of the batch before.
    GstClockTime duration = GST_CLOCK_TIME_NONE;
    std::vector<VideoFrame> frames;
  };

  void add_source(int id);

  /// What it has queued still leaves.
  void remove_source(int id);

  bool has_room(int id) const { return sources_.at(id).entries.size() < kDepth; }
  void push(int id, Entry entry);
  void set_ended(int id, bool ended) { sources_.at(id).ended = ended; }

  /// Drops what a source has queued; it has then not ended.
  void flush_source(int id) { sources_.at(id) = {}; }

  /// Drops the batch that is being filled, and lets time start again.
  void restart() { filling_ = {}; }

  /// Drops everything, and keeps the sources.
  void clear();

  /// Moves entries into the next batch, and returns it if it is full or is the last.
  std::optional<Batch> pop(size_t batch_size);

  /// Whether every source has ended and every frame has left.
  bool is_finished() const;

 private:
  struct Source {
    std::deque<Entry> entries;
    GstClockTime next_time = 0;
    bool ended = false;
    bool removed = false;
  };

  Source* earliest_source();
  bool all_drained() const;

  std::map<int, Source> sources_;
  Batch filling_;
};

}  // namespace cudatensor::gst
