#pragma once

#include <memory>
#include <optional>

#include "gst/core/engine.hpp"

namespace cudatensor::gst {

/// What one of cudaunbatch's pads has agreed with downstream, and how frames get into that form.
class UnbatchFormat {
 public:
  /// Chooses the memory for frames like this one. `context` is null on the CPU. Throws if
  /// downstream takes them in none.
  UnbatchFormat(GstPad* pad, const VideoFrame& frame, Engine& engine, GstContext* context);

  /// Some caps that downstream takes, for a stream that has had no frame yet; null if it takes no
  /// video.
  static Ref<GstCaps> stand_in_caps(GstPad* pad);

  GstCaps* caps() const { return caps_.get(); }
  bool suits(const VideoFrame& frame) const;

  /// Copies the pixels only if downstream cannot read them where they are. The pad has the caps.
  Ref<GstBuffer> make_buffer(const VideoFrame& frame);

 private:
  bool can_share(const VideoFrame& frame);
  bool downstream_takes(GType meta);

  GstPad* pad_;
  Engine& engine_;
  Ref<GstContext> context_;
  std::shared_ptr<const VideoFormat> input_;
  std::shared_ptr<const VideoFormat> output_;
  Ref<GstCaps> caps_;

  // Each is made when it is first needed. The query waits until downstream's queues are empty.
  Ref<GstQuery> allocation_;
  std::shared_ptr<GstBufferPool> cuda_pool_;
};

}  // namespace cudatensor::gst
