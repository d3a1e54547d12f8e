// cudabatch. batch.cpp has its type, pads and queries; batch_input.cpp what runs on each source's
// thread; batch_output.cpp its own task, seeking, and the watch for stalls.
#pragma once

#include <chrono>
#include <map>
#include <thread>

#include "gst/elements/base/compute.hpp"
#include "gst/elements/batch/batch/brief_mutex.hpp"
#include "gst/elements/batch/batch/clock_wait.hpp"
#include "gst/elements/batch/batch/pad.hpp"
#include "gst/elements/batch/batch/queue.hpp"

namespace cudatensor::gst {

struct BatchSettings : ComputeSettings {
  int batch_size = 0;
  uint64_t timeout = 33 * GST_MSECOND;
  int max_queue = 2;
  double max_rate = 0;
  uint64_t stall_timeout = 5 * GST_SECOND;

  static void describe(PropertyTable<BatchSettings>& table);

  /// Throws, naming the property, if one is wrong.
  void check() const;
};

/// A plain element with its own queue and task. On GstAggregator a slow consumer blocks the
/// cameras, and then gets old frames.
class Batch final : public ComputeElement, public Configured<BatchSettings> {
 public:
  static constexpr Description kDescription{
      "cudabatch", "GstCudaBatch", "CUDA frame batcher", "Muxer/Video/Hardware",
      "Uploads the frames of files or live cameras, each with its own size and format, and gathers "
      "them into batches"};

  static void init_class(GstElementClass* klass);
  static void add_interfaces(GType type) { BatchPad::add_child_proxy(type); }

  explicit Batch(const Self& self);
  ~Batch() override { stop(); }

  void set_property(guint id, const GValue* value);
  void get_property(guint id, GValue* value);

  void start() override;
  void play() override;
  void pause() override;
  void stop() override;

 private:
  using Lock = std::unique_lock<BriefMutex>;
  using SteadyClock = std::chrono::steady_clock;

  ComputeSettings compute_settings() const override { return *settings(); }

  GstPad* add_source(const char* name);
  void remove_source(GstPad* pad);
  std::vector<Ref<GstPad>> sink_pads();
  bool answer(GstPad* pad, GstQuery* query);
  bool answer_longest_duration(GstQuery* query);
  bool answer_latency(GstQuery* query);
  std::optional<GstClockTime> latency_if_live(BatchPad& source);
  GstStructure* make_stats();

  GstFlowReturn chain(GstPad* pad, Ref<GstBuffer> buffer);
  bool handle(GstPad* pad, Ref<GstEvent> event);
  GstClockTime note_arrival(BatchPad& source, const Slot& slot);
  bool is_thinned_out(BatchPad& source, BatchQueue::Entry& entry, double element_rate);
  GstFlowReturn enqueue(BatchPad& source, BatchQueue::Entry entry);
  GstFlowReturn flow_for(const BatchPad& source) const;
  bool may_go_on(const BatchPad& source) const;
  void wait_out_burst(Lock& lock, BatchPad& source);
  void wait_until_needed(Lock& lock, BatchPad& source);
  VideoFrame keep(GstPad* pad, VideoFrame frame);

  bool handle_upstream(GstPad* pad, Ref<GstEvent> event);
  void begin_flush(BatchPad& source, Ref<GstEvent> event);
  void end_flush_if_due();
  bool set_running(bool running);
  bool start_task();
  GstFlowReturn push_next();
  void wait_for_sources(Lock& lock, GstClockTime until);
  std::vector<Ref<GstPad>> sources_to_wake();
  GstFlowReturn push_batch(BatchQueue::Batch batch, bool is_first);
  void begin_segment(int batch_size, GstClockTime stream_time);
  void pause_task(GstFlowReturn flow);
  void push_event(GstEvent* event);
  void watch_for_stalls();

  /// Makes the edit under the lock, and wakes whoever waits for one.
  template <class Edit>
  void change(const Edit& edit) {
    const std::lock_guard lock(mutex_);
    edit();
    for (const auto& [id, source] : sources_) {
      if (source->waits_for_room && may_go_on(*source)) source->room.notify_one();
    }
    task_wait_.wake();
    watch_wait_.wake();
  }

  GstPad* const source_pad_;
  std::thread watcher_;

  std::mutex flush_mutex_;  // Taken before mutex_.
  BriefMutex mutex_;
  ClockWait task_wait_;
  ClockWait watch_wait_;
  std::map<int, BatchPad*> sources_;
  BatchQueue queue_;
  struct State {
    bool is_started = false;
    int batch_size = 0;
    size_t guaranteed_frames = 0;
    RunningClock running;
    SteadyClock::time_point busy_since;
    GstFlowReturn flow = GST_FLOW_FLUSHING;  // What the sources are told.
    std::optional<guint32> flush;  // The sequence number of a flush that downstream is in.
    guint32 seek_seqnum = GST_SEQNUM_INVALID;
    guint32 seqnum = gst_util_seqnum_next();  // Changes only while the task is paused.
    bool needs_segment = true;
    GstClockTime stream_time = 0;
  } state_;
};

}  // namespace cudatensor::gst
