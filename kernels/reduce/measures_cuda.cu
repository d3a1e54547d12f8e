// Sharpness and motion on the GPU. Blocks add up their tiles, and a second kernel adds up the
// blocks. The launch fixes the order of all arithmetic.
#include <algorithm>
#include <cub/block/block_reduce.cuh>

#include "kernels/reduce/measures_plan.hpp"
#include "kernels/reduce/table.cuh"
#include "kernels/reduce/tiles.cuh"
#include "tensor/cuda_check.cuh"

namespace cudatensor::reduce {
namespace {

/// Called by the whole block. Its first thread gets the sum.
__device__ Totals add_up_block(const Totals& own) {
  using Reduce = cub::BlockReduce<Totals, kTileThreads>;
  __shared__ Reduce::TempStorage storage;
  const Totals sum = Reduce(storage).Sum(own);
  __syncthreads();
  return sum;
}

/// Writes this block's entries of `partials`, which is [plane, block]. A patch's first block brings
/// the count of its `pixels`.
template <class P>
__device__ void write_partials(const Totals (&own)[P::kChannels], int64_t pixels,
                               Totals* partials) {
#pragma unroll
  for (int c = 0; c < P::kChannels; ++c) {
    const Totals sum = add_up_block(own[c]);
    const size_t patch = size_t{P::first_plane() + c} * gridDim.z + blockIdx.z;
    if (threadIdx.x == 0)
      partials[patch * gridDim.y + blockIdx.y] = {sum.first, sum.second,
                                                  blockIdx.y == 0 ? pixels : 0};
  }
}

/// One block for each plane.
template <class Outputs>
__global__ __launch_bounds__(kTileThreads) void finish(const Totals* partials, int64_t per_plane,
                                                       Outputs outputs) {
  Totals own{};
  for (int64_t i = threadIdx.x; i < per_plane; i += kTileThreads)
    own = own + partials[blockIdx.x * per_plane + i];
  const Totals sum = add_up_block(own);
  if (threadIdx.x == 0) outputs.finish(blockIdx.x, sum);
}

/// A tile of several rows and the pixels around it, so that most neighbours are read only once.
template <class P>
struct Window {
  static constexpr int kRows = P::kChannels == 1 ? 4 : 2;
  using T = typename P::Item;

  /// What lies beyond the plane, or below the row `lowest`, repeats the edge and is not used.
  __device__ void load(const Planes& planes, const T* start, const Tile& tile, int64_t lowest) {
    const int64_t to_left = P::offset(planes, tile.x > 0 ? -1 : 0, 0);
    const int64_t to_right =
        P::offset(planes, tile.x + P::kPixels < planes.width ? P::kPixels : 0, 0);
    const T* row = start + P::offset(planes, tile.x, tile.y - 1);
#pragma unroll
    for (int y = 0; y < kRows + 2; ++y) {
      rows[y].load(row);
      if (y >= 1 && y <= kRows) {
        lefts[y - 1].load(row + to_left);
        rights[y - 1].load(row + to_right);
      }
      if (tile.y + y <= lowest) row += planes.row_stride;
    }
  }

  __device__ Wide<T> laplacian(int x, int y, int c) const {
    const auto& row = rows[y + 1];
    return Laplacian<T>::of(row(x, c), x > 0 ? row(x - 1, c) : lefts[y](0, c),
                            x + 1 < P::kPixels ? row(x + 1, c) : rights[y](0, c), rows[y](x, c),
                            rows[y + 2](x, c));
  }

  typename P::Pixels rows[kRows + 2];
  Pack<T, 1, P::kChannels> lefts[kRows];
  Pack<T, 1, P::kChannels> rights[kRows];
};

template <class P>
__global__ __launch_bounds__(kTileThreads,
                             2) void add_laplacians(const __grid_constant__ Planes planes,
                                                    const __grid_constant__ Patches patches,
                                                    Totals* partials) {
  using T = typename P::Item;
  const uint32_t plane = P::first_plane();
  const uint32_t image = planes.image_of(plane);
  const T* const start = planes.start<T>(plane);
  const Region region = patches.region(planes, image);
  const int64_t bottom = region.y + region.height;
  Wide<T> origins[P::kChannels];
#pragma unroll
  for (int c = 0; c < P::kChannels; ++c)
    origins[c] = Laplacian<T>::origin(planes, plane + c, patches.first(image));

  Totals totals[P::kChannels] = {};
  const auto load = [&](const Tile& tile) {
    Window<P> window;
    window.load(planes, start, tile, bottom);
    return window;
  };
  const auto use = [&](const Tile& tile, const Window<P>& window) {
#pragma unroll
    for (int c = 0; c < P::kChannels; ++c) {
      Wide<T> sum = 0;
      typename Laplacian<T>::Square squares = 0;
#pragma unroll
      for (int y = 0; y < Window<P>::kRows; ++y) {
        const Tile row{tile.x, tile.y + y, tile.y + y < bottom ? tile.columns : 0};
#pragma unroll
        for (int x = 0; x < P::kPixels; ++x) {
          const Wide<T> deviation = window.laplacian(x, y, c) - origins[c];
          sum += row.has(x) ? deviation : 0;
          squares += Laplacian<T>::square(row.has(x) ? deviation : 0);
        }
      }
      totals[c].first += sum;
      totals[c].second += squares;
    }
  };
  for_each_tile<P::kPixels, Window<P>::kRows, 1>(region, load, use);
  write_partials<P>(totals, region.width * region.height, partials);
}

template <class P>
__global__ __launch_bounds__(kTileThreads) void add_changes(
    const __grid_constant__ Planes planes, const __grid_constant__ Patches patches,
    const __grid_constant__ Table<MotionLink> links,
    const __grid_constant__ ByChannel<double> thresholds, Totals* partials) {
  using T = typename P::Item;
  const uint32_t plane = P::first_plane();
  const uint32_t channel = planes.channel_of(plane);
  const Region region = patches.region(planes, planes.image_of(plane));
  const MotionLink link = links[planes.image_of(plane)];
  const T* const now = planes.start<T>(plane - channel);
  const T* const before = link.previous != nullptr ? static_cast<const T*>(link.previous) : now;
  const auto in_image = [&](const Tile& tile) {
    return channel * planes.channel_stride + P::offset(planes, tile.x, tile.y);
  };
  Wide<T> limits[P::kChannels];
#pragma unroll
  for (int c = 0; c < P::kChannels; ++c) limits[c] = Change<T>::limit(thresholds[channel + c]);

  struct Pair {
    typename P::Pixels now, before;
  };
  Totals totals[P::kChannels] = {};
  const auto load = [&](const Tile& tile) {
    Pair pair;
    pair.now.load(now + in_image(tile));
    pair.before.load(before + in_image(tile));
    return pair;
  };
  const auto use = [&](const Tile& tile, const Pair& pair) {
    if (link.copy != nullptr) pair.now.store(static_cast<T*>(link.copy) + in_image(tile));
#pragma unroll
    for (int c = 0; c < P::kChannels; ++c) {
      Wide<T> sum = 0;
      int changed = 0;
#pragma unroll
      for (int x = 0; x < P::kPixels; ++x) {
        const Wide<T> distance =
            tile.has(x) ? Change<T>::distance(pair.now(x, c), pair.before(x, c)) : 0;
        sum += distance;
        changed += distance > limits[c] ? 1 : 0;
      }
      totals[c].first += sum;
      totals[c].second += changed;
    }
  };
  for_each_tile<P::kPixels, 1, P::kChannels == 1 ? 2 : 1>(region, load, use);
  write_partials<P>(totals, link.previous != nullptr ? region.width * region.height : 0, partials);
}

/// Calls `add(packing, grid, patches, partials)` to launch the first kernel, then the second.
template <class Outputs, class Add>
void measure(const char* operation, const Input& input, bool allows_vectors, const Outputs& outputs,
             const Stream& stream, Add add) {
  Allocation memory;
  const Patches patches{make_table(input.rects, memory, stream)};
  visit_image_dtype(input.dtype, [&](auto item) {
    visit_packing<decltype(item)>(input.planes, allows_vectors, [&](auto packing) {
      const dim3 grid = packing.grid(input, 4 * packing.kPixels, 16, stream);
      const int64_t per_plane = int64_t{grid.y} * grid.z;
      const Allocation scratch = stream.scratch(input.planes.count() * per_plane * sizeof(Totals));
      auto* const partials = static_cast<Totals*>(scratch.data());
      add(packing, grid, patches, partials);
      finish<<<input.planes.count(), kTileThreads, 0, stream.handle()>>>(partials, per_plane,
                                                                         outputs);
    });
  });
  check_launch(operation);
}

}  // namespace

void run_on_cuda(const Input& input, const SharpnessTask& task, const Stream& stream) {
  const DeviceScope scope(stream.device());
  measure("sharpness", input, true, task, stream,
          [&](auto packing, dim3 grid, const Patches& patches, Totals* partials) {
            add_laplacians<decltype(packing)>
                <<<grid, kTileThreads, 0, stream.handle()>>>(input.planes, patches, partials);
          });
}

void run_on_cuda(const Input& input, const MotionTask& task, const Stream& stream) {
  const DeviceScope scope(stream.device());
  Allocation memory;
  const Table<MotionLink> links = make_table(task.links, memory, stream);
  const bool are_aligned = std::all_of(task.links.begin(), task.links.end(), [](MotionLink link) {
    return starts_vector(link.previous) && starts_vector(link.copy);
  });
  measure("motion", input, are_aligned, task.outputs, stream,
          [&](auto packing, dim3 grid, const Patches& patches, Totals* partials) {
            add_changes<decltype(packing)><<<grid, kTileThreads, 0, stream.handle()>>>(
                input.planes, patches, links, task.thresholds, partials);
          });
}

}  // namespace cudatensor::reduce
