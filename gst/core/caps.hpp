// The caps of the three kinds of stream: video, frame batch and tensor.
#pragma once

#include <initializer_list>

#include "gst/core/ref.hpp"
#include "gst/core/shared_tensor.hpp"

namespace cudatensor::gst {

inline constexpr const char* kTensorMedia = "tensor/strided";
inline constexpr const char* kBatchMedia = "video/x-frame-batch";
inline constexpr const char* kVideoMedia = "video/x-raw";
inline constexpr const char* kCudaFeature = "memory:CUDAMemory";

Ref<GstCaps> any_tensor_caps();
Ref<GstCaps> any_batch_caps();

/// Every format that we read, in CUDA and in system memory.
Ref<GstCaps> any_video_caps();

/// All three kinds.
Ref<GstCaps> any_stream_caps();

Ref<GstCaps> join(std::initializer_list<Ref<GstCaps>> parts);

/// What both allow, in the order of `preferred`. A null one allows everything.
Ref<GstCaps> intersect(GstCaps* preferred, GstCaps* other);

bool is_in_cuda_memory(const GstCaps* caps);
Ref<GstCaps> in_cuda_memory(const GstCaps* caps);

/// The formats that CUDA memory holds in every version of GStreamer.
Ref<GstCaps> common_cuda_caps();

Ref<GstCaps> tensor_caps(const TensorType& type);
Ref<GstCaps> batch_caps(int batch_size);

/// These throw, naming the field, unless the caps are complete and within the limits.
TensorType parse_tensor_caps(const GstCaps* caps);
int parse_batch_caps(const GstCaps* caps);

}  // namespace cudatensor::gst
