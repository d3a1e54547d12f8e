// In a build without CUDA, upstream's CUDA memory is read through its ordinary mapping.
#include "gst/core/upstream_cuda.hpp"
#include "tensor/error.hpp"

namespace cudatensor::gst {

Ref<GstContext> wrap_context(const Device& /*device*/) { throw CudaError(kBuiltWithoutCuda); }

Device device_of(GstContext* /*context*/) { throw CudaError(kBuiltWithoutCuda); }

std::optional<CudaOrigin> cuda_origin(GstBuffer* /*buffer*/) { return std::nullopt; }

Device device_of(GstBuffer* /*buffer*/) { throw CudaError(kBuiltWithoutCuda); }

std::shared_ptr<GstBufferPool> make_cuda_pool(GstContext* /*context*/, GstCaps* /*caps*/,
                                              size_t /*max_bytes*/) {
  throw CudaError(kBuiltWithoutCuda);
}

}  // namespace cudatensor::gst
