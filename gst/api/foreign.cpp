#include "gst/api/foreign.hpp"

#include "gst/api/boundary.hpp"
#include "gst/api/releases.hpp"
#include "gst/api/streams.hpp"
#include "gst/core/identity.hpp"

namespace cudatensor::gst {
namespace {

std::unique_ptr<Storage> borrow_from_gpu(const ForeignTensor& foreign, const SharedTensor* input) {
  const Storage* beside = input != nullptr ? input->storage.get() : nullptr;
  if (beside != nullptr && beside->device().info().ordinal != foreign.device) beside = nullptr;
  const Stream writer = callers_stream(
      foreign.stream, beside != nullptr ? beside->device() : Device::cuda(foreign.device));
  const bool shares_context = beside != nullptr && beside->device() == writer.device();

  // On the host's stream, dropping the allocation waits for all work on it, and touches no stream
  // of the caller's.
  auto storage = std::make_unique<Storage>(
      Allocation::borrow(const_cast<void*>(foreign.data), foreign.type.bytes(), host_stream()),
      shares_context ? beside->downloads() : Imports::of(foreign.device).downloads);
  const Event written = writer.record();
  storage->set_written(written);
  storage->end_read(written);
  return storage;
}

}  // namespace

SharedTensor adopt(ForeignTensor foreign, const SharedTensor* input) {
  const TensorType& type = foreign.type;
  require(type.shape.rank() > 0, "a tensor needs one axis at least");
  require(foreign.data != nullptr || type.bytes() == 0, "the data of ", type.dtype, type.shape,
          " is NULL");
  require(reinterpret_cast<uintptr_t>(foreign.data) % size_of(type.dtype) == 0, "the data at ",
          foreign.data, " is not aligned for ", type.dtype);
  require(foreign.device >= GST_CUDA_TENSOR_HOST, "the device is ", foreign.device,
          "; it must be a GPU's number, or -1 for the host");

  SharedTensor tensor{.type = type};
  if (input != nullptr) inherit_slots(tensor, *input);
  auto storage = foreign.device == GST_CUDA_TENSOR_HOST
                     ? std::make_unique<Storage>(foreign.data, type.bytes(), nullptr)
                     : borrow_from_gpu(foreign, input);
  const auto hand_over = [release = std::move(foreign.release)](Storage* dropped) {
    release_later([dropped, release] {
      delete dropped;
      release();
    });
  };
  tensor.storage = {storage.release(), hand_over};
  return tensor;
}

}  // namespace cudatensor::gst

using namespace cudatensor;
using namespace cudatensor::gst;

GstCudaTensor* gst_cuda_tensor_new_wrapped(gconstpointer data, GstCudaTensorDType dtype,
                                           guint n_dims, const gint64* dims, gint device,
                                           gpointer stream, const GstCudaTensor* input,
                                           GDestroyNotify release, gpointer user_data,
                                           GError** error) {
  return guard(error, [&] {
    require(gst_cuda_tensor_dtype_get_name(dtype) != nullptr, "there is no type number ", dtype);
    require(dims != nullptr || n_dims == 0, "dims is NULL");
    const TensorType type{static_cast<DType>(dtype), {dims, dims + n_dims}};
    const auto notify = [=] {
      if (release != nullptr) release(user_data);
    };
    return new GstCudaTensor(adopt({data, type, device, stream, notify}, input));
  });
}
