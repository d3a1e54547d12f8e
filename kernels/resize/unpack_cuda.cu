#include "kernels/resize/unpack_plan.hpp"
#include "tensor/cuda_check.cuh"

namespace cudatensor::resizing {
namespace {

constexpr int kThreads = 256;

template <class Item>
__global__ void unpack_pixels(const __grid_constant__ UnpackPlan<Item> plan) {
  const int x = blockIdx.x * kThreads + threadIdx.x;
  if (x >= plan.area.width) return;
  visit_word_type(plan.sources, [&](auto word) {
    for (int c = 0; c < plan.image.size(0); ++c) {
      plan.template unpack_sample<decltype(word)>(c, blockIdx.y, x);
    }
  });
}

}  // namespace

template <class Item>
void unpack_on_cuda(const UnpackPlan<Item>& plan, const Stream& stream) {
  const DeviceScope scope(stream.device());
  const dim3 blocks(divide_up(plan.area.width, kThreads), plan.area.height);
  unpack_pixels<<<blocks, kThreads, 0, stream.handle()>>>(plan);
  check_launch("unpack");
}

template void unpack_on_cuda(const UnpackPlan<uint8_t>&, const Stream&);
template void unpack_on_cuda(const UnpackPlan<uint16_t>&, const Stream&);

}  // namespace cudatensor::resizing
