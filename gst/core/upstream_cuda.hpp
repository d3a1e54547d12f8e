// All use of upstream's CUDA library. Like each upstream_* file, it hides GStreamer's versions.
#pragma once

#include <optional>

#include "gst/core/ref.hpp"
#include "tensor/device.hpp"

namespace cudatensor::gst {

inline constexpr const char* kCudaContextType = "gst.cuda.context";

/// A GPU's context, in the form in which upstream's elements share one. It does not own it.
Ref<GstContext> wrap_context(const Device& device);

Device device_of(GstContext* context);

/// Where a GstCudaMemory lives.
struct CudaOrigin {
  CUctx_st* context;
  /// On which its users order their work. Null: each finishes before it passes the memory on.
  CUstream_st* stream;
  /// No write to it is under way or due, once it is mapped. Ask before the map: upstream clears its
  /// flag and only then waits for the stream, under the lock that a map takes.
  bool is_settled;
};

/// None unless the buffer consists of one GstCudaMemory.
std::optional<CudaOrigin> cuda_origin(GstBuffer* buffer);

/// The buffer must have a CudaOrigin.
Device device_of(GstBuffer* buffer);

/// A pool of GstCudaMemory, with a stream where GStreamer has them, that is active until it is
/// dropped. It holds two frames at least.
std::shared_ptr<GstBufferPool> make_cuda_pool(GstContext* context, GstCaps* caps, size_t max_bytes);

}  // namespace cudatensor::gst
