#include <chrono>
#include <memory>

#include "bench/gpu.hpp"
#include "tensor/copy.hpp"
#include "tensor/cuda_check.cuh"

namespace cudatensor::bench {
namespace {

// python_peers.py times by the same method, with the same numbers.
constexpr size_t kFlushBytes = size_t{512} << 20;
// One read empties the L2. The others keep the GPU busy until the host has queued all of a run, so
// that events time the GPU alone for every contender.
constexpr int kFlushReads = 4;

__global__ void read(uint4* words, size_t count) {
  unsigned seen = 0;
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    const uint4 word = words[i];
    seen |= word.x | word.y | word.z | word.w;
  }
  // Never true of zeroed memory, but the compiler must keep the loads.
  if (seen != 0) words->x = seen;
}

__global__ void nothing() {}

void read_on_gpu(const Allocation& memory, const Stream& stream) {
  read<<<8 * stream.device().info().multiprocessors, 256, 0, stream.handle()>>>(
      static_cast<uint4*>(memory.data()), memory.size() / sizeof(uint4));
  check_launch("read");
}

auto timing_event() {
  cudaEvent_t event = nullptr;
  check_cuda(cudaEventCreate(&event), "cannot create an event");
  return std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)>(event, cudaEventDestroy);
}

}  // namespace

Timings time_on_gpu(const std::function<void()>& work, int runs, const Stream& stream) {
  const Allocation flush(kFlushBytes, stream);
  zero_bytes(flush.data(), kFlushBytes, stream);
  const auto start = timing_event();
  const auto stop = timing_event();
  Timings timings;
  for (int run = 0; run < runs; ++run) {
    for (int read = 0; read < kFlushReads; ++read) read_on_gpu(flush, stream);
    check_cuda(cudaEventRecord(start.get(), stream.handle()), "cannot record an event");
    const auto called = std::chrono::steady_clock::now();
    work();
    const std::chrono::duration<double> on_host = std::chrono::steady_clock::now() - called;
    check_cuda(cudaEventRecord(stop.get(), stream.handle()), "cannot record an event");
    stream.synchronize();

    float milliseconds = 0;
    check_cuda(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()), "cannot time a run");
    timings.work.push_back(milliseconds * 1e-3);
    timings.call.push_back(on_host.count());
  }
  return timings;
}

void launch_nothing(const Stream& stream) {
  nothing<<<1, 1, 0, stream.handle()>>>();
  check_launch("nothing");
}

std::string cuda_version() {
  int runtime = 0;
  check_cuda(cudaRuntimeGetVersion(&runtime), "cannot read CUDA's version");
  return concat(runtime / 1000, '.', runtime % 1000 / 10);
}

size_t peak_allocation(const std::function<void()>& work, const Stream& stream) {
  cudaMemPool_t pool = nullptr;
  check_cuda(cudaDeviceGetMemPool(&pool, stream.device().info().ordinal), "cannot find the pool");
  const auto read = [&](cudaMemPoolAttr attribute) {
    uint64_t bytes = 0;
    stream.synchronize();
    check_cuda(cudaMemPoolGetAttribute(pool, attribute, &bytes), "cannot ask the pool");
    return bytes;
  };
  const uint64_t before = read(cudaMemPoolAttrUsedMemCurrent);
  uint64_t zero = 0;
  check_cuda(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &zero), "cannot reset it");
  work();
  return std::max(before, read(cudaMemPoolAttrUsedMemHigh));
}

size_t memory_in_use(const Device& device) {
  const DeviceScope scope(device);
  size_t free = 0;
  size_t total = 0;
  check_cuda(cudaMemGetInfo(&free, &total), "cannot ask how much memory is free");
  return total - free;
}

}  // namespace cudatensor::bench
