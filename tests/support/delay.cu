#include <chrono>

#include "tensor/cuda_check.cuh"
#include "tensor/stream.hpp"

namespace cudatensor::test {
namespace {

__device__ uint64_t now_in_nanoseconds() {
  uint64_t time;
  asm volatile("mov.u64 %0, %globaltimer;" : "=l"(time));
  return time;
}

__global__ void idle(uint64_t nanoseconds) {
  const uint64_t end = now_in_nanoseconds() + nanoseconds;
  while (now_in_nanoseconds() < end) __nanosleep(1000);
}

}  // namespace

void delay_on_gpu(const Stream& stream, std::chrono::microseconds time) {
  const DeviceScope scope(stream.device());
  idle<<<1, 1, 0, stream.handle()>>>(std::chrono::nanoseconds(time).count());
  check_launch("delay");
}

}  // namespace cudatensor::test
