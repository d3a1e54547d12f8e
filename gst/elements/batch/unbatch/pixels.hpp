// A frame of a batch as a buffer of its own, to which meta can be added. Each keeps the frame's
// timestamps and meta. `format` is the frame's, at its visible size.
#pragma once

#include <memory>

#include "gst/core/engine.hpp"

namespace cudatensor::gst {

bool is_cropped(const VideoFrame& frame);

/// Whether the caps alone say where each of its pixels is.
bool has_default_layout(const VideoFrame& frame, const VideoFormat& format);

/// With the frame's own memory.
Ref<GstBuffer> share_pixels(const VideoFrame& frame);

/// What is visible, in system memory with the default layout. Blocks until it is there.
Ref<GstBuffer> copy_to_system(const VideoFrame& frame,
                              const std::shared_ptr<const VideoFormat>& format);

/// What is visible, in a buffer of upstream's CUDA memory from `pool`.
Ref<GstBuffer> copy_to_cuda(const VideoFrame& frame,
                            const std::shared_ptr<const VideoFormat>& format, GstBufferPool* pool,
                            Job& job);

}  // namespace cudatensor::gst
