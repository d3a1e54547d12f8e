#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <memory>

#include "gst/elements/batch/batch/clock_wait.hpp"
#include "gst/elements/batch/batch/queue.hpp"

namespace cudatensor::gst {

/// Where cudabatch's threads meet: a BatchQueue behind a lock, and who waits there for whom. It
/// knows nothing of pads, and calls nothing outside while it holds its lock.
class BatchHub {
 public:
  struct Counts {
    uint64_t received = 0;
    uint64_t dropped = 0;
  };

  /// One source's place at the hub.
  class Source {
   public:
    explicit Source(int source_id) : id(source_id) {}

    const int id;

   private:
    friend class BatchHub;

    bool flushing = true;
    bool waits_for_room = false;
    std::condition_variable_any room;
    struct {
      bool awaits_flush = false;  // A flushing seek has gone upstream.
      std::optional<bool> is_live;
      Counts counts;
      std::chrono::steady_clock::time_point patience_since;  // See wait_out_burst().
    } state{};
  };

  // The application's thread.

  /// A `batch_size` of 0 becomes the number of sources when the first frame arrives.
  void start(int batch_size);
  void stop();

  /// With `may_grow`, the queues of files grow longer while their frames leave very fast.
  void set_rules(int max_queue, bool may_grow, GstClockTime timeout, bool stays_open);
  void set_clock(const RunningClock& running);

  /// Null if the pad's name holds no id, or one that is in use.
  std::shared_ptr<Source> add(const char* pad_name);
  void remove(const Source& source);
  std::map<int, Counts> counts();

  /// The stream ends as soon as no source is left that has not ended.
  void close();

  /// Whether the end has been sent, or downstream takes no more.
  bool has_ended();

  /// For how long a batch may wait, if any source is live.
  std::optional<GstClockTime> live_timeout();

  // Each source's thread.

  /// One that is pushed to is not waited for, as a camera, and loses no frame, as a file.
  void set_live(Source& source, bool is_live, bool is_pushed = false);
  void set_flushing(Source& source, bool flushing);
  void begin_stream(const Source& source);
  void begin_segment(const Source& source, GstClockTime stream_time);
  void end_segment(const Source& source);

  /// If the source has sent a frame, the task gets a farewell with this name behind its last one.
  void end_stream(const Source& source, bool is_told = false, SharedText name = nullptr);
  bool has_sent(const Source& source);

  struct Arrival {
    GstClockTime time;
    bool is_of_file;
    std::optional<size_t> most_frames;  ///< That the element can come to hold, if that is new.
  };
  Arrival note_arrival(Source& source);
  void note_drop(Source& source);

  /// Frames that the source has left out itself.
  void note_skipped(Source& source, uint64_t count);

  /// A file waits here for room. A camera loses its oldest frame instead.
  GstFlowReturn enqueue(Source& source, BatchQueue::Entry entry);

  /// Both in one turn at the lock, for a file's later frames that take none of the element's
  /// memory. The entry's `affordable` is for all sources together.
  GstFlowReturn arrive_and_enqueue(Source& source, BatchQueue::Entry entry);

  // The task.

  struct Segment {
    int batch_size;
    GstClockTime stream_time;
  };
  struct Step {
    BatchQueue::Next next;           ///< Never a wait.
    std::optional<Segment> segment;  ///< To be sent first.
  };

  /// Blocks until something is due. None during a flush, or once the flow has stopped.
  std::optional<Step> next();

  /// Lets frames in, or turns them away.
  void set_running(bool running);

  /// Downstream has refused a batch so, and from now on the sources are told.
  void refuse(GstFlowReturn flow);

  // Flushes. Downstream sees one for a seek, from the first source's start to the last one's end. A
  // flush of some sources alone only drops what they have queued.

  /// False if that seek has been seen. Otherwise end_seek() must follow for each source.
  bool begin_seek(guint32 seqnum, bool flushes, const std::vector<Source*>& sources);
  void end_seek(Source& source);

  /// A source that has ended its segment is waited for again. False if it is still in one.
  bool expect_segment(const Source& source);

  /// Returns whether downstream must flush too. Once the task has paused, call restart().
  bool begin_flush(Source& source, guint32 seqnum);
  void restart();
  void end_flush(Source& source);

  /// The sequence number of downstream's flush, if that ends now.
  std::optional<guint32> take_ended_flush();

 private:
  using Lock = std::unique_lock<BriefMutex>;
  using SteadyClock = std::chrono::steady_clock;

  /// Makes the edit under the lock, and wakes whoever waits for one.
  template <class Edit>
  void change(const Edit& edit);

  GstClockTime running_time() const;
  GstFlowReturn enqueue(Lock& lock, Source& source, BatchQueue::Entry&& entry);
  GstFlowReturn flow_for(const Source& source) const;
  bool may_go_on(const Source& source) const;
  void follow_rate(size_t frames);
  void wait_out_burst(Lock& lock, Source& source, bool can_wait);
  void wait_until_needed(Lock& lock, Source& source);
  void wait_for_sources(Lock& lock, GstClockTime until);
  std::vector<std::shared_ptr<Source>> sources_to_wake();

  BriefMutex mutex_;
  ClockWait task_wait_;
  std::map<int, std::shared_ptr<Source>> sources_;
  BatchQueue queue_;
  bool may_grow_ = false;
  struct State {
    bool is_started = false;
    int batch_size = 0;
    size_t most_frames = 0;
    RunningClock running;
    SteadyClock::time_point busy_since;
    SteadyClock::time_point counting_since;
    size_t frames_counted = 0;
    GstFlowReturn flow = GST_FLOW_FLUSHING;  // What the sources are told.
    std::optional<guint32> flush;  // The sequence number of a flush that downstream is in.
    guint32 seek_seqnum = GST_SEQNUM_INVALID;
    bool needs_segment = true;
    bool has_ended = false;
    GstClockTime stream_time = 0;
  } state_;
};

}  // namespace cudatensor::gst
