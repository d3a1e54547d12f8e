// From Hopper on, a kernel can start before the one ahead of it has ended, and wait for that on the
// GPU, which hides most of the time between the two. Internal.
#pragma once

#include "tensor/cuda_check.cuh"
#include "tensor/device.hpp"

namespace cudatensor {

/// Lets the next kernel start, if that is launched early.
__device__ inline void let_next_start() {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
}

/// Each thread of a kernel that may be launched early calls this before it touches global memory.
__device__ inline void wait_for_previous() {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
}

/// A plain launch, unless the kernel was compiled to wait. Call check_launch() after it.
template <class... Parameters, class... Arguments>
void launch_early(void (*kernel)(Parameters...), cudaLaunchConfig_t config, const Device& device,
                  const Arguments&... arguments) {
  cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  config.attrs = &early;
  config.numAttrs = device.info().code_architecture >= 90 ? 1 : 0;
  cudaLaunchKernelEx(&config, kernel, arguments...);
}

}  // namespace cudatensor
