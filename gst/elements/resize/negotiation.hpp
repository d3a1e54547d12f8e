// What cudaresize puts out, from its settings, its input and what downstream takes.
#pragma once

#include "gst/elements/resize/settings.hpp"

namespace cudatensor::gst {

/// The video that cudaresize can write, in CUDA memory too if `with_cuda`.
Ref<GstCaps> writable_video_caps(bool with_cuda);

/// Never `automatic`.
Output choose_output(const ResizeSettings& settings, GstCaps* downstream, bool input_is_batch);

struct OutputRequest {
  const ResizeSettings& settings;
  GstCaps* input;
  GstCaps* downstream;
  const Frame& first_frame;  ///< Its shape gives the sides that nothing else does.
  int slots;
  bool has_cuda;
};

struct OutputFormat {
  Output kind;
  Ref<GstCaps> caps;
  Size size;
  TensorType tensor;                         ///< Unless it is video.
  std::shared_ptr<const VideoFormat> video;  ///< If it is.
};

/// Throws, naming both sides, if downstream does not take it.
OutputFormat choose_format(Output kind, const OutputRequest& request);

}  // namespace cudatensor::gst
