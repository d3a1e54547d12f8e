#pragma once

#include <optional>
#include <vector>

#include "gst/elements/batch/unbatch/format.hpp"

namespace cudatensor::gst {

/// What all the streams that leave cudaunbatch have in common.
struct UnbatchShared {
  Engine* engine = nullptr;
  Ref<GstContext> cuda_context;
  guint group_id = gst_util_group_id_next();
  guint32 seqnum = gst_util_seqnum_next();  ///< Of the batches' segment.
  GstClockTime stream_time = 0;             ///< At running time 0.
};

/// One source's frames as a video stream again. Used on the streaming thread only.
class UnbatchStream {
 public:
  UnbatchStream(GstPad* pad, int source, const UnbatchShared& shared)
      : pad_(Ref<GstPad>::share(pad)), source_(source), shared_(shared) {}

  GstPad* pad() const { return pad_.get(); }
  int source() const { return source_; }

  GstFlowReturn push(const VideoFrame& frame, std::vector<SharedTensor> tensors, bool exports_meta);

  /// The other sources have reached this running time. If this one is silent, a GAP says so: a sink
  /// needs one to preroll, and a mixer to go on.
  void catch_up(GstClockTime time);

  void forward(Ref<GstEvent> event);

  /// For a new segment, or a new run: all is said and agreed again at the next frame.
  void reset() { state_ = {}; }

 private:
  GstClockTime lead_at(GstClockTime time) const;
  void begin_stream();
  void set_caps(GstCaps* caps);
  void set_segment(int64_t offset);
  void set_orientation(const Orientation& orientation);

  const Ref<GstPad> pad_;
  const int source_;
  const UnbatchShared& shared_;

  struct Silence {
    GstClockTime start;
    Ref<GstEvent> first_gap;
  };

  struct State {
    std::unique_ptr<UnbatchFormat> format;
    std::optional<int64_t> offset;  // Of the segment: a PTS less its running time.
    std::optional<Orientation> orientation;
    std::optional<GstClockTime> position;  // The running time that has been accounted for.
    std::optional<Silence> silence;
    bool is_silent = true;
  } state_;
};

}  // namespace cudatensor::gst
