#include "bench/harness.hpp"
#include "tensor/cuda_check.cuh"

namespace cudatensor::bench {
namespace {

__global__ void read(uint4* words, size_t count) {
  unsigned seen = 0;
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    const uint4 word = words[i];
    seen |= word.x | word.y | word.z | word.w;
  }
  // Never true of zeroed memory, but the compiler must keep the loads.
  if (seen != 0) words->x = seen;
}

}  // namespace

void read_on_gpu(const Allocation& memory, const Stream& stream) {
  read<<<8 * stream.device().info().multiprocessors, 256, 0, stream.handle()>>>(
      static_cast<uint4*>(memory.data()), memory.size() / sizeof(uint4));
  check_launch("read");
}

}  // namespace cudatensor::bench
