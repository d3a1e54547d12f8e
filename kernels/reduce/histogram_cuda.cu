// A block counts in shared memory, then adds that to the result: integers, so in any order.
#include "kernels/reduce/histogram_plan.hpp"
#include "kernels/reduce/table.cuh"
#include "kernels/reduce/tiles.cuh"
#include "tensor/cuda_check.cuh"

namespace cudatensor::reduce {
namespace {

/// For each channel. Interleaved ones then take 24 KiB; more bins are counted in the result itself.
constexpr int kMostSharedCounters = 2048;

__device__ void add(int64_t& count, uint32_t more) {
  atomicAdd(reinterpret_cast<unsigned long long*>(&count), more);
}

/// Calls `count(channel, counter)` for each of this thread's items.
template <class P, class Count>
__device__ void for_each_item(const Planes& planes, const Patches& patches,
                              const HistogramTask& task, Count count) {
  using T = typename P::Item;
  const uint32_t plane = P::first_plane();
  const T* const start = planes.start<T>(plane);
  const Bins first_bins = task.bins[planes.channel_of(plane)];
  const auto load = [&](const Tile& tile) {
    typename P::Pixels pixels;
    pixels.load(start + P::offset(planes, tile.x, tile.y));
    return pixels;
  };
  const auto use = [&](const Tile& tile, const typename P::Pixels& pixels) {
#pragma unroll
    for (int i = 0; i < P::kPixels * P::kChannels; ++i) {
      const int c = i % P::kChannels;
      const Value<T> item = pixels(i / P::kChannels, c);
      const Bins& bins = P::kChannels == 1 ? first_bins : task.bins.values[c];
      const int counter = kCountsLevels<T> ? static_cast<uint8_t>(item) : bins.of(item);
      if (tile.has(i / P::kChannels)) count(c, counter);
    }
  };
  constexpr int kDepth = P::kChannels == 1 ? 4 : 1;
  for_each_tile<P::kPixels, 1, kDepth>(patches.region(planes, planes.image_of(plane)), load, use);
}

template <class P>
__global__ __launch_bounds__(kTileThreads) void count_in_blocks(
    const __grid_constant__ Planes planes, const __grid_constant__ Patches patches,
    const __grid_constant__ HistogramTask task) {
  using T = typename P::Item;
  extern __shared__ uint32_t counters[];
  const int room = task.counters<T>() + 1;  // With one for the items that are in no bin.
  for (int i = threadIdx.x; i < P::kChannels * room; i += kTileThreads) counters[i] = 0;
  __syncthreads();
  for_each_item<P>(planes, patches, task,
                   [&](int c, int counter) { atomicAdd(&counters[c * room + counter], 1U); });
  __syncthreads();

#pragma unroll 1
  for (int c = 0; c < P::kChannels; ++c) {
    const uint32_t plane = P::first_plane() + c;
    for (int counter = threadIdx.x; counter < task.counters<T>(); counter += kTileThreads) {
      const uint32_t count = counters[c * room + counter];
      const int bin = task.bin_of_counter<T>(counter, planes.channel_of(plane));
      if (count > 0 && bin < task.bin_count)
        add(task.counts[int64_t{plane} * task.bin_count + bin], count);
    }
  }
}

template <class P>
__global__ __launch_bounds__(kTileThreads) void count_in_result(
    const __grid_constant__ Planes planes, const __grid_constant__ Patches patches,
    const __grid_constant__ HistogramTask task) {
  int64_t* const counts = task.counts + int64_t{P::first_plane()} * task.bin_count;
  for_each_item<P>(planes, patches, task, [&](int /*channel*/, int bin) {
    if (bin < task.bin_count) add(counts[bin], 1);
  });
}

template <class P>
dim3 grid_for(const Input& input, const Stream& stream) {
  // Each block pays for clearing and adding its counters, so there are few.
  return P::grid(input, 16, 16, stream);
}

template <class T>
void launch(const Input& input, const Patches& patches, const HistogramTask& task,
            const Stream& stream) {
  if constexpr (!kCountsLevels<T>) {
    if (task.bin_count > kMostSharedCounters) {
      using P = Packing<T, 1, 1>;
      count_in_result<P><<<grid_for<P>(input, stream), kTileThreads, 0, stream.handle()>>>(
          input.planes, patches, task);
      return;
    }
  }
  visit_packing<T>(input.planes, true, [&](auto packing) {
    using P = decltype(packing);
    const size_t shared = P::kChannels * (task.counters<T>() + 1) * sizeof(uint32_t);
    count_in_blocks<P><<<grid_for<P>(input, stream), kTileThreads, shared, stream.handle()>>>(
        input.planes, patches, task);
  });
}

}  // namespace

void run_on_cuda(const Input& input, const HistogramTask& task, const Stream& stream) {
  const DeviceScope scope(stream.device());
  Allocation memory;
  const Patches patches{make_table(input.rects, memory, stream)};
  visit_dtype(input.dtype,
              [&](auto item) { launch<decltype(item)>(input, patches, task, stream); });
  check_launch("histogram");
}

}  // namespace cudatensor::reduce
