#pragma once

#include "gst/core/engine.hpp"
#include "gst/elements/resize/negotiation.hpp"

namespace cudatensor::gst {

/// What goes through cudaresize's source pad besides buffers: its caps, and the events around them.
class ResizeOutlet {
 public:
  ResizeOutlet(GstPad* sink, GstPad* source) : sink_(sink), source_(source) {}

  /// Sends the caps if they are new. Throws Flushing if they cannot be sent.
  void set_format(const OutputFormat& format, GstContext* cuda_context, size_t max_memory);
  const OutputFormat& format() const { return *format_; }

  /// For any event but caps. What must follow the caps stays on the sink pad until there are some.
  bool forward(Ref<GstEvent> event);

  /// A frame of the format, which must be video.
  Ref<GstBuffer> allocate_video(Job& job) const;

  void reset() { *this = {sink_, source_}; }

 private:
  void forward_held_events();
  bool push(Ref<GstEvent> event) const;

  GstPad* sink_;
  GstPad* source_;
  std::optional<OutputFormat> format_;
  std::shared_ptr<GstBufferPool> cuda_pool_;
};

}  // namespace cudatensor::gst
