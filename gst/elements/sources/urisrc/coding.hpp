#pragma once

#include "gst/core/ref.hpp"
#include "gst/media/libav.hpp"

namespace cudatensor::gst {

/// What a camera's caps say of its packets, or of its raw frames.
struct Coding {
  /// The caps in which we decode such a stream ourselves. Null if one of GStreamer's decoders must.
  static Ref<GstCaps> packing_for(const GstCaps* caps);

  explicit Coding(Ref<GstCaps> given);

  Ref<GstCaps> caps;
  av::Owned<AVCodecParameters> parameters;  ///< Null for raw frames.
  AVRational rate{0, 1};
  AVRational aspect{0, 1};
  std::string kind;  ///< While this stays the same, so does the decoder.
};

}  // namespace cudatensor::gst
