#pragma once

#include <mutex>

#include "gst/elements/base/compute.hpp"
#include "gst/elements/batch/batch/health.hpp"

namespace cudatensor::gst {

/// cudabatch's source pad: the task that pushes what the hub gives, and downstream's flushes.
class BatchOutlet {
 public:
  BatchOutlet(const Element& owner, GstPad* pad, BatchHub& hub, Health& health, Compute& compute)
      : owner_(owner), pad_(pad), hub_(hub), health_(health), compute_(compute) {}

  /// As the pad is activated or deactivated.
  bool set_running(bool running);

  /// A source has begun to flush. Downstream sees the event only if the hub says so.
  void begin_flush(BatchHub::Source& source, Ref<GstEvent> event);

  /// Call it whenever a source has stopped flushing or has gone.
  void end_flush_if_due();

 private:
  bool start_task();
  GstFlowReturn push_next();
  GstFlowReturn push_batch(BatchQueue::Batch batch, bool is_first);
  void begin_segment(const BatchHub::Segment& next);
  void pause_task(GstFlowReturn flow);
  void push_event(GstEvent* event);

  const Element& owner_;
  GstPad* const pad_;
  BatchHub& hub_;
  Health& health_;
  Compute& compute_;
  std::mutex flush_mutex_;  // Taken before the hub's lock.
  guint32 seqnum_ = 0;      // Changes only while the task is paused.
  int batch_size_ = 0;
};

}  // namespace cudatensor::gst
