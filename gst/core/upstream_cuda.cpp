#include "gst/core/upstream_cuda.hpp"

// There is no umbrella header before 1.24.
#include <gst/cuda/gstcudabufferpool.h>
#include <gst/cuda/gstcudaloader.h>
#include <gst/cuda/gstcudamemory.h>
#include <gst/cuda/gstcudautils.h>

#include "gst/core/memory.hpp"
#include "gst/core/video_format.hpp"
#include "tensor/error.hpp"

// Streams came with 1.24. These are weak, so that a build against 1.22 still orders its work
// rightly after GStreamer is upgraded under it.
#if !GST_CHECK_VERSION(1, 24, 0)
constexpr guint GST_CUDA_MEMORY_TRANSFER_NEED_SYNC = GST_MEMORY_FLAG_LAST << 2;
extern "C" {
struct GstCudaStream;
GstCudaStream* gst_cuda_stream_new(GstCudaContext* context);
void gst_cuda_stream_unref(GstCudaStream* stream);
CUstream gst_cuda_stream_get_handle(GstCudaStream* stream);
GstCudaStream* gst_cuda_memory_get_stream(GstCudaMemory* memory);
void gst_buffer_pool_config_set_cuda_stream(GstStructure* config, GstCudaStream* stream);
}
#endif
#pragma weak gst_cuda_stream_new
#pragma weak gst_cuda_stream_unref
#pragma weak gst_cuda_stream_get_handle
#pragma weak gst_cuda_memory_get_stream
#pragma weak gst_buffer_pool_config_set_cuda_stream

namespace cudatensor::gst {
namespace {

static_assert(kMapCuda == GST_MAP_CUDA);

bool has_streams() { return &gst_cuda_stream_new != nullptr; }

Ref<GstCudaContext> cuda_context_in(GstContext* context) {
  GstCudaContext* cuda = nullptr;
  gst_structure_get(gst_context_get_structure(context), kCudaContextType, GST_TYPE_CUDA_CONTEXT,
                    &cuda, nullptr);
  require(cuda != nullptr, "the ", kCudaContextType, " that was supplied holds no GstCudaContext");
  return Ref(cuda);
}

CUcontext handle_of(GstCudaContext* context) {
  return static_cast<CUcontext>(gst_cuda_context_get_handle(context));
}

Device device_of(GstCudaContext* context) {
  guint ordinal = 0;
  g_object_get(context, "cuda-device-id", &ordinal, nullptr);
  return Device::cuda(static_cast<int>(ordinal), handle_of(context),
                      {gst_object_ref(context), gst_object_unref});
}

}  // namespace

// Upstream's own gst_cuda_ensure_element_context() would create another context, and launching in
// two by turns is ten times as slow as in one.
Ref<GstContext> wrap_context(const Device& device) {
  const DeviceInfo& info = device.info();
  const Ref wrapped(
      gst_cuda_load_library() ? gst_cuda_context_new_wrapped(info.context, info.ordinal) : nullptr);
  if (!wrapped) throw CudaError("GStreamer's CUDA library cannot use the NVIDIA driver");
  return Ref(gst_context_new_cuda_context(wrapped.get()));
}

Device device_of(GstContext* context) { return device_of(cuda_context_in(context).get()); }

std::optional<CudaOrigin> cuda_origin(GstBuffer* buffer) {
  if (gst_buffer_n_memory(buffer) != 1) return std::nullopt;
  GstMemory* memory = gst_buffer_peek_memory(buffer, 0);
  if (!gst_is_cuda_memory(memory)) return std::nullopt;
  GstCudaMemory* cuda = GST_CUDA_MEMORY_CAST(memory);
  return CudaOrigin{
      handle_of(cuda->context),
      has_streams() ? gst_cuda_stream_get_handle(gst_cuda_memory_get_stream(cuda)) : nullptr,
      (GST_MEMORY_FLAGS(memory) &
       (GST_CUDA_MEMORY_TRANSFER_NEED_UPLOAD | GST_CUDA_MEMORY_TRANSFER_NEED_SYNC)) == 0};
}

Device device_of(GstBuffer* buffer) {
  return device_of(GST_CUDA_MEMORY_CAST(gst_buffer_peek_memory(buffer, 0))->context);
}

std::shared_ptr<GstBufferPool> make_cuda_pool(GstContext* context, GstCaps* caps,
                                              size_t max_bytes) {
  gst_cuda_memory_init_once();
  const Ref<GstCudaContext> cuda = cuda_context_in(context);
  std::shared_ptr<GstBufferPool> pool = own_pool(gst_cuda_buffer_pool_new(cuda.get()));
  const size_t frame_bytes = VideoFormat(caps).info.size;
  GstStructure* config = gst_buffer_pool_get_config(pool.get());
  const size_t frames = std::max<size_t>(max_bytes / frame_bytes, 2);
  gst_buffer_pool_config_set_params(config, caps, frame_bytes, 0, frames > G_MAXINT ? 0 : frames);
  gst_buffer_pool_config_add_option(config, GST_BUFFER_POOL_OPTION_VIDEO_META);
  if (GstCudaStream* stream = has_streams() ? gst_cuda_stream_new(cuda.get()) : nullptr) {
    gst_buffer_pool_config_set_cuda_stream(config, stream);
    gst_cuda_stream_unref(stream);
  }
  if (!gst_buffer_pool_set_config(pool.get(), config) ||
      !gst_buffer_pool_set_active(pool.get(), TRUE)) {
    throw CudaError(concat("cannot allocate CUDA memory for ", to_string(caps)));
  }
  return pool;
}

}  // namespace cudatensor::gst
