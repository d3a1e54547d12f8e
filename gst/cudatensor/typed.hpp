// Between a pipeline's tensors and libcudatensor's, for an element or a probe that runs kernels of
// its own. It needs the package `cudatensor` as well as `gstcudatensor-1.0`.
#pragma once

#include <gst/cudatensor/cudatensor.hpp>
#include <optional>

#include "tensor/copy.hpp"
#include "tensor/device_tensor.hpp"

namespace gstcudatensor {

/// The CPU, or the primary context of the tensor's GPU: where to make the stream that reads it.
inline cudatensor::Device device_of(const Tensor& tensor) {
  return tensor.is_on_gpu() ? cudatensor::Device::cuda(tensor.device()) : cudatensor::Device::cpu();
}

/// A typed view of a tensor, for the work that is queued on `stream` while this exists. On the
/// tensor's own device nothing is copied and the host does not wait; any other gets a copy.
template <class T, int N>
class Input {
 public:
  /// Throws unless the type and the number of axes are right.
  Input(Tensor tensor, const cudatensor::Stream& stream) : tensor_(std::move(tensor)) {
    tensor_.expect(static_cast<GstCudaTensorDType>(cudatensor::dtype_of<T>()));
    const std::vector<gint64> dims = tensor_.dims();
    if (dims.size() != N) {
      throw Error(GST_CUDA_TENSOR_ERROR_INVALID,
                  cudatensor::concat("the tensor \"", tensor_.name(), "\" has ", dims.size(),
                                     " axes, not ", N));
    }
    cudatensor::Extents<N> sizes{};
    std::copy(dims.begin(), dims.end(), sizes.values);
    view_ = {static_cast<const T*>(bring_to(stream)), sizes};
  }

  const cudatensor::Tensor<const T, N>& view() const { return view_; }
  const Tensor& tensor() const { return tensor_; }

 private:
  const void* bring_to(const cudatensor::Stream& stream) {
    if (!stream.is_cuda()) return tensor_.host_data();
    if (stream.device().info().ordinal == tensor_.device())
      return reading_.emplace(tensor_, stream.handle()).data();
    copy_ = stream.scratch(tensor_.size());
    cudatensor::copy_bytes(tensor_.host_data(), copy_.data(), tensor_.size(), stream);
    stream.synchronize();
    return copy_.data();
  }

  Tensor tensor_;
  std::optional<Reading> reading_;
  cudatensor::Allocation copy_;
  cudatensor::Tensor<const T, N> view_;
};

/// Takes over a result that is being written on its own stream. It gets the slots of `input`, and
/// is dropped, or goes back to its pool, when its last reader has ended.
template <class T, int N>
Tensor wrap(cudatensor::DeviceTensor<T, N> result, const Tensor& input = {}) {
  const cudatensor::Stream stream = result.stream();
  const cudatensor::Extents<N> sizes = result.sizes();
  const T* data = result.data();
  return Tensor::wrap(data, static_cast<GstCudaTensorDType>(cudatensor::dtype_of<T>()),
                      {sizes.values, sizes.values + N},
                      stream.is_cuda() ? stream.device().info().ordinal : GST_CUDA_TENSOR_HOST,
                      stream.handle(), std::move(result), input);
}

template <class T, int N>
void attach(GstBuffer* buffer, const char* name, cudatensor::DeviceTensor<T, N> result,
            const Tensor& input = {}) {
  attach(buffer, name, wrap(std::move(result), input));
}

}  // namespace gstcudatensor
