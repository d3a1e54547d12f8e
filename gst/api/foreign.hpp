// Tensors in the caller's memory.
#pragma once

#include <functional>

#include "gst/core/shared_tensor.hpp"

namespace cudatensor::gst {

struct ForeignTensor {
  const void* data;
  TensorType type;
  int device;    ///< A GPU's number, or GST_CUDA_TENSOR_HOST.
  void* stream;  ///< On which it is being written.
  std::function<void()> release;
};

/// See gst_cuda_tensor_new_wrapped(). `release` is never called if this throws.
SharedTensor adopt(ForeignTensor foreign, const SharedTensor* input);

}  // namespace cudatensor::gst
