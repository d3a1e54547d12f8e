#pragma once

#include "gst/media/reader.hpp"

namespace cudatensor::gst {

/// Sends frames through a pad, behind the events that describe them.
class FrameStream {
 public:
  explicit FrameStream(GstPad* pad) : pad_(pad) {}

  /// `segment` is in the reader's times, and `pts_offset` is added to all those that are sent.
  void begin(const GstSegment& segment, int64_t pts_offset, guint32 seqnum);

  /// A flush may have swallowed them.
  void repeat_events();

  /// Converts it if downstream does not take its format.
  GstFlowReturn push(Decoded frame);

  /// The end of the segment or of the stream.
  void end(GstEvent* event);

  GstCaps* caps() const { return given_.get(); }

 private:
  void negotiate(const Ref<GstCaps>& caps);
  Ref<GstBuffer> converted(const Ref<GstBuffer>& buffer) const;
  void send_start();
  void send_segment();

  GstPad* pad_;
  GstSegment segment_{};
  int64_t pts_offset_ = 0;
  guint32 seqnum_ = 0;
  bool owes_segment_ = false;
  std::string orientation_ = "rotate-0";

  Ref<GstCaps> given_;
  std::shared_ptr<const VideoFormat> from_, to_;
  std::unique_ptr<GstVideoConverter, void (*)(GstVideoConverter*)> converter_{
      nullptr, gst_video_converter_free};
};

}  // namespace cudatensor::gst
