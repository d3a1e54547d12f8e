// The CUDA algorithms, each of which queues all of a job. The caller holds a DeviceScope.
// They are grouped by source file, so that one line there instantiates them for each width.
#pragma once

#include "kernels/early_launch.cuh"
#include "kernels/sort/choice.hpp"
#include "kernels/sort/runs.cuh"
#include "tensor/cuda_check.cuh"

namespace cudatensor::sorting {

template <class Bits>
struct CudaSort {
  /// By whichever of the others suits the job.
  static void run(const Job<Bits>& job, const Stream& stream);
};

template <class Bits>
struct BlockSort {
  static void rank(const Job<Bits>& job, const Stream& stream);
  static void spread(const Job<Bits>& job, const Stream& stream);
  static void merge(const Job<Bits>& job, const Stream& stream);
};

template <class Bits>
struct RunSort {
  static void pieces(const Job<Bits>& job, const Stream& stream);
  static void merge_runs(const Job<Bits>& job, const Runs<Bits>& runs, const Stream& stream);
};

template <class Bits>
struct RadixSort {
  static void radix(const Job<Bits>& job, const Stream& stream);
};

template <class Bits>
struct WarpTopK {
  static void tournament(const Job<Bits>& job, const Stream& stream);
};

template <class Bits>
struct TopK {
  static void select(const Job<Bits>& job, const Stream& stream);
  static void narrow(const Job<Bits>& job, const Stream& stream);
};

template <class Bits>
struct LedTopK {
  static void leaders(const Job<Bits>& job, const Stream& stream);
};

/// Fills in the values, from the indices that a sort has written.
void write_softmax(const Plan& plan, const Stream& stream);

#define CUDATENSOR_INSTANTIATE_FOR_EACH_WIDTH(Template) \
  template struct Template<uint8_t>;                    \
  template struct Template<uint16_t>;                   \
  template struct Template<uint32_t>;                   \
  template struct Template<uint64_t>

struct Grid {
  uint64_t blocks;
  dim3 threads;
  size_t shared_bytes = 0;
  bool is_early = false;  ///< Only for a kernel that begins with take_turn().
  uint32_t layers = 1;    ///< Of `blocks`, along grid y.
};

__device__ inline void take_turn() {
  let_next_start();
  wait_for_previous();
}

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), const Grid& grid, const Stream& stream,
            const Arguments&... arguments) {
  constexpr size_t kBytesWithoutAsking = 48 * 1024 - kStaticSharedBytes;
  if (grid.shared_bytes > kBytesWithoutAsking) {
    // Always the most, since another thread may be about to launch the same kernel.
    const size_t most = stream.device().info().max_shared_memory - kStaticSharedBytes;
    check_cuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most),
               "argsort: cannot reserve shared memory");
  }
  require(grid.blocks <= INT32_MAX, "argsort: the tensor is too large for one launch; split it");
  const cudaLaunchConfig_t config{dim3(grid.blocks, grid.layers), grid.threads, grid.shared_bytes,
                                  stream.handle()};
  if (grid.is_early) {
    launch_early(kernel, config, stream.device(), arguments...);
  } else {
    cudaLaunchKernelEx(&config, kernel, arguments...);
  }
  check_launch("argsort");
}

}  // namespace cudatensor::sorting
