#include "tensor/copy_plan.hpp"
#include "tensor/cuda_check.cuh"

namespace cudatensor {
namespace {

constexpr int kThreads = 256;
constexpr int64_t kMaxBlocks = 1 << 16;

template <class Word>
__global__ void copy_words(const CopyPlan plan, const int64_t count) {
  const int64_t words_in_run = plan.run / sizeof(Word);
  for (int64_t word = int64_t{blockIdx.x} * kThreads + threadIdx.x; word < count;
       word += int64_t{gridDim.x} * kThreads) {
    int64_t from = word % words_in_run * sizeof(Word);
    int64_t to = from;
    int64_t rest = word / words_in_run;
#pragma unroll
    for (int i = 0; i < kMaxRank; ++i) {
      if (i == plan.depth) break;
      const CopyPlan::Loop& loop = plan.loops[i];
      from += rest % loop.size * loop.from_step;
      to += rest % loop.size * loop.to_step;
      rest /= loop.size;
    }
    *reinterpret_cast<Word*>(plan.to + to) = *reinterpret_cast<const Word*>(plan.from + from);
  }
}

}  // namespace

bool kernels_reach(const void* data, const Stream& stream) {
  const DeviceScope scope(stream.device());
  cudaPointerAttributes memory{};
  check_cuda(cudaPointerGetAttributes(&memory, data), "copy: cannot find out where ", data, " is");
  return memory.type == cudaMemoryTypeManaged ||
         (memory.type == cudaMemoryTypeDevice && memory.device == stream.device().info().ordinal);
}

void copy_by_kernel(const CopyPlan& plan, const Stream& stream) {
  int64_t bytes = plan.run;
  uint64_t offsets =
      reinterpret_cast<uintptr_t>(plan.from) | reinterpret_cast<uintptr_t>(plan.to) | plan.run;
  for (int i = 0; i < plan.depth; ++i) {
    bytes *= plan.loops[i].size;
    offsets |= plan.loops[i].from_step | plan.loops[i].to_step;
  }
  const DeviceScope scope(stream.device());
  const auto launch = [&](auto word) {
    const int64_t count = bytes / sizeof(word);
    const int64_t blocks = std::min(divide_up<int64_t>(count, kThreads), kMaxBlocks);
    copy_words<decltype(word)><<<blocks, kThreads, 0, stream.handle()>>>(plan, count);
    check_launch("copy");
  };
  if (offsets % sizeof(uint4) == 0) return launch(uint4{});
  if (offsets % sizeof(uint32_t) == 0) return launch(uint32_t{});
  launch(uint8_t{});
}

}  // namespace cudatensor
