#pragma once

#include "gst/elements/base/input.hpp"
#include "gst/elements/batch/batch/outlet.hpp"
#include "gst/elements/batch/batch/roster.hpp"
#include "gst/elements/batch/batch/stall_watch.hpp"
#include "gst/elements/batch/batch/thinner.hpp"

namespace cudatensor::gst {

/// What all of cudabatch's sources use.
struct BatchParts {
  const Element& owner;
  Compute& compute;
  BatchHub& hub;
  StallWatch& stalls;
  BatchOutlet& outlet;
  Roster& roster;
};

/// One source's way into the hub. It identifies, thins and uploads each frame on that source's own
/// thread.
class BatchInlet {
 public:
  BatchInlet(GstPad* pad, std::shared_ptr<BatchHub::Source> source, const BatchParts& parts)
      : pad_(pad), source_(std::move(source)), parts_(parts), stream_{InputStream(pad)} {}

  BatchHub::Source& source() const { return *source_; }

  /// As if nothing had arrived yet. The streaming thread must not be running.
  void reset() {
    stream_ = {InputStream(pad_)};
    is_file_ = false;
  }

  /// Call it before each of the two below. An empty name is the default.
  void set_name(const std::string& name) { stream_.input.arrivals().set_source(source_->id, name); }

  /// A `max_rate` of 0 takes every frame. Caps or a frame that cannot be used end only this source,
  /// with an error that names it.
  GstFlowReturn receive(Ref<GstBuffer> buffer, double max_rate);
  void handle(Ref<GstEvent> event);

  /// Asks upstream, and tells the hub and the watch. None unless the source answers as live. Any
  /// thread may call it.
  std::optional<GstClockTime> latency_if_live();

 private:
  GstFlowReturn take(Ref<GstBuffer> buffer, double max_rate);
  void follow(GstEvent* event);
  void fail(const char* cause);
  void end();
  GstClockTime note_arrival(const Slot& slot, bool is_first);
  bool is_thinned_out(BatchQueue::Entry& entry, double max_rate);
  bool can_stay(const VideoFrame& frame) const;
  void keep(VideoFrame& frame);

  GstPad* const pad_;
  const std::shared_ptr<BatchHub::Source> source_;
  const BatchParts parts_;
  struct Stream {
    InputStream input;
    Thinner thinner;
    bool has_thinned = false;  // Since the last frame that passed.
    bool has_asked_if_live = false;
    bool has_arrived = false;  // A frame has.
    bool has_ended = false;
  } stream_;
  std::atomic<bool> is_file_ = false;
};

}  // namespace cudatensor::gst
