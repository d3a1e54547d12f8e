#pragma once

#include <cuda_runtime.h>

#include "tensor/error.hpp"
#include "tensor/faults.hpp"

namespace cudatensor {

/// Throws CudaError, with `what` was being done, unless `status` is success.
template <class... Parts>
void check_cuda(cudaError_t status, const Parts&... what) {
  if (faults::is_due()) status = cudaErrorMemoryAllocation;
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the next launch on this thread would be blamed for it.
  throw CudaError(concat(what..., ": ", cudaGetErrorString(status)));
}

/// Call after each kernel launch.
inline void check_launch(const char* operation) {
  check_cuda(cudaGetLastError(), operation, ": cannot launch the kernel");
}

}  // namespace cudatensor
