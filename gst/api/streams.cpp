#include "gst/api/streams.hpp"

#include <map>

#include "gst/api/boundary.hpp"
#include "gst/core/upstream_cuda.hpp"
#include "tensor/shared_library.hpp"

using namespace cudatensor;
using namespace cudatensor::gst;

namespace {

// For a default stream, the current context; null if there is none.
CUctx_st* context_of(CUstream_st* stream) {
  static const auto get_context =
      nvidia_driver().find<int(CUstream_st*, CUctx_st**)>("cuStreamGetCtx");
  CUctx_st* context = nullptr;
  return get_context(stream, &context) == 0 ? context : nullptr;
}

}  // namespace

namespace cudatensor::gst {

Stream callers_stream(void* handle, const Device& expected) {
  if (!expected.is_cuda()) return host_stream();
  auto* stream = static_cast<CUstream_st*>(handle);
  CUctx_st* context = context_of(stream);
  if (context == expected.info().context) return {expected, stream};
  const Device primary = Device::cuda(expected.info().ordinal);
  require(is_default(stream) || context == primary.info().context, "the stream ", handle,
          " is neither in the tensor's CUDA context nor in the primary one of its GPU, number ",
          primary.info().ordinal);
  return {primary, stream};
}

const Imports& Imports::of(int ordinal) {
  static auto& known = *new std::map<int, Imports>;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (const auto found = known.find(ordinal); found != known.end()) return found->second;
  const Device primary = Device::cuda(ordinal);
  return known.emplace(ordinal, Imports{std::make_shared<Downloads>(primary), Stream(primary)})
      .first->second;
}

}  // namespace cudatensor::gst

gconstpointer gst_cuda_tensor_get_data(const GstCudaTensor* tensor) {
  g_return_val_if_fail(tensor != nullptr, nullptr);
  return tensor->view().data();
}

gconstpointer gst_cuda_tensor_get_host_data(GstCudaTensor* tensor, GError** error) {
  return guard(error, [&] {
    // An empty tensor may have no memory, and NULL would mean a failure.
    alignas(double) static constexpr std::byte kNothing{};
    return given(tensor, "tensor").type.bytes() > 0 ? tensor->host_view().data() : &kNothing;
  });
}

gboolean gst_cuda_tensor_begin_read(GstCudaTensor* tensor, gpointer stream, GError** error) {
  return guard(error, [&] {
    Storage& storage = *given(tensor, "tensor").storage;
    storage.begin_read(callers_stream(stream, storage.device()));
  });
}

gboolean gst_cuda_tensor_end_read(GstCudaTensor* tensor, gpointer stream, GError** error) {
  return guard(error, [&] {
    Storage& storage = *given(tensor, "tensor").storage;
    storage.end_read(callers_stream(stream, storage.device()).record());
  });
}

gpointer gst_cuda_tensor_get_import_stream(gint device, GError** error) {
  return guard(error, [&] { return Imports::of(device).stream.handle(); });
}

GstContext* gst_cuda_tensor_context_new(gint device, gpointer cuda_context, GError** error) {
  return guard(error, [&] {
    auto* own = static_cast<CUctx_st*>(cuda_context);
    return wrap_context(own != nullptr ? Device::cuda(device, own, nullptr) : Device::cuda(device))
        .release();
  });
}
