// A small plane is read by a team of threads within a block. A large one is read by several blocks,
// whose summaries a second kernel merges. The launch fixes the order of all arithmetic.
#include <algorithm>

#include "kernels/early_launch.cuh"
#include "kernels/reduce/cuda_small.cuh"
#include "kernels/reduce/plan.hpp"
#include "kernels/reduce/reader.cuh"
#include "kernels/reduce/summary.hpp"
#include "kernels/reduce/table.cuh"
#include "kernels/reduce/team.cuh"
#include "tensor/cuda_check.cuh"

namespace cudatensor::reduce {
namespace {

/// The packs that each thread has under way. With kResidentBlocks, the best found on Hopper.
template <int kChannels>
constexpr int kDepth = kChannels == 1 ? 4 : 2;

/// The blocks on each multiprocessor: as many as leave the registers for kDepth packs.
template <class T, int kChannels>
constexpr int kResidentBlocks = kChannels == 1 ? (sizeof(T) < 8 ? 6 : 4) : (sizeof(T) < 8 ? 4 : 3);

template <class T>
struct Job {
  Planes planes;
  Outputs outputs;
  int64_t parts;         ///< The blocks for each plane, along grid y and z.
  Summary<T>* partials;  ///< [plane, part], if there are several parts.
};

template <class T, int kChannels>
__global__ __launch_bounds__(kBlockSize, (kResidentBlocks<T, kChannels>)) void summarise(
    const __grid_constant__ Job<T> job, Team team, const __grid_constant__ Patches patches) {
  let_next_start();
  const Planes& planes = job.planes;
  Run<T> runs[kChannels];
  if (const uint32_t plane = team.number() * kChannels; plane < planes.count()) {
    const Region region = patches.region(planes, planes.image_of(plane));
    const uint32_t thread = blockIdx.y * team.size() + team.member();
    const uint32_t threads = gridDim.y * team.size();
    Reader<T, kChannels, kDepth<kChannels>>(planes, plane, region, thread, threads).read(runs);
  }

  Summary<T> summaries[kChannels];
#pragma unroll
  for (int c = 0; c < kChannels; ++c) summaries[c] = runs[c].summary();
  team.merge(summaries, [&](uint32_t plane, const Summary<T>& total) {
    if (plane >= planes.count()) return;
    if (job.parts == 1) return write_results(total, planes, plane, job.outputs);
    job.partials[plane * job.parts + blockIdx.z * gridDim.y + blockIdx.y] = total;
  });
}

template <class T>
__global__ __launch_bounds__(kBlockSize) void merge_parts(const __grid_constant__ Job<T> job,
                                                          Team team) {
  wait_for_previous();
  Summary<T> summary[] = {Summary<T>::none()};
  if (team.number() < job.planes.count() && team.member() < job.parts) {
    const Summary<T>* partials = job.partials + team.number() * job.parts;
    summary[0] = partials[team.member()];
#pragma unroll 1
    for (int part = team.member() + team.size(); part < job.parts; part += team.size()) {
      const Summary<T> next = partials[part];  // Its words are read at once, not as needed.
      summary[0].merge(next);
    }
  }
  team.merge(summary, [&](uint32_t plane, const Summary<T>& total) {
    if (plane < job.planes.count()) write_results(total, job.planes, plane, job.outputs);
  });
}

/// How many threads read a plane of `items`, if `share` for each plane would just fill the GPU.
template <class T>
int64_t threads_for(int64_t items, int64_t share) {
  // With fewer vectors for each thread, merging costs more than reading.
  constexpr int64_t kFewestVectors = 4;
  // With more items for each thread, deviations lose accuracy and narrow sums wrap.
  constexpr int64_t kMostItems = sizeof(T) <= 2 ? 2048 : 1024;
  static_assert(8 * kMostItems <= kMaxRun, "teams are rounded down, and rows shared unevenly");
  static_assert(kMaxPlaneBytes / sizeof(T) / kMostItems / kBlockSize <= 32768, "grid y is short");

  const int64_t vectors = items * sizeof(T) / kVectorBytes;
  // However many planes there are, eight threads together read whole cache lines.
  const int64_t to_coalesce = std::min<int64_t>(vectors / (2 * kFewestVectors), 8);
  const int64_t needed = divide_up(items, kMostItems);
  // In whole waves: a last one that is nearly empty cannot keep the memory busy.
  if (needed > share) return std::max(round_up(needed, std::max<int64_t>(share, 1)), to_coalesce);
  return std::max(std::min(share, vectors / kFewestVectors), to_coalesce);
}

template <class T>
void launch_merge(const Job<T>& job, const Stream& stream) {
  const Team team = Team::within(2 * job.parts - 1);
  const dim3 grid(divide_up<int64_t>(job.planes.count(), team.per_block()));
  launch_early(merge_parts<T>, {grid, kBlockSize, 0, stream.handle()}, stream.device(), job, team);
  check_launch("statistics");
}

template <class T, int kChannels>
void launch(const Input& input, const Outputs& outputs, const Patches& patches,
            const Stream& stream) {
  const int64_t groups = input.planes.count() / kChannels;
  const int64_t resident =
      stream.device().info().multiprocessors * kResidentBlocks<T, kChannels> * kBlockSize;
  const int64_t threads = threads_for<T>(input.most_items, resident / groups);
  const Team team = Team::within(threads);
  const int64_t per_patch = std::max<int64_t>(threads / kBlockSize, 1);
  const int64_t parts = per_patch * input.patches;

  const Allocation partials =
      parts > 1 ? stream.scratch(input.planes.count() * parts * sizeof(Summary<T>)) : Allocation();
  const Job<T> job{input.planes, outputs, parts, static_cast<Summary<T>*>(partials.data())};
  const dim3 grid(divide_up<int64_t>(groups, team.per_block()), per_patch, input.patches);
  summarise<T, kChannels><<<grid, kBlockSize, 0, stream.handle()>>>(job, team, patches);
  check_launch("statistics");
  if (parts > 1) launch_merge(job, stream);
}

/// False if the planes do not suit summarise_small. They must be read whole.
template <class T>
bool launch_if_small(const Planes& planes, const Outputs& outputs, const Stream& stream) {
  // Few planes leave most multiprocessors idle, so that sharing them out pays sooner.
  constexpr int kFewPlanes = 32;
  constexpr int kMostItems = 65'536;
  constexpr int kFewestThreads = 128;
  constexpr int kMostTinyItems = 1024;
  static_assert(kMostItems / kFewestThreads * kWarpSize <= kMaxRun / 2);
  const int64_t items = planes.width * planes.height;
  if (items == 0 || items > (planes.count() < kFewPlanes ? kMostItems / 2 : kMostItems) ||
      !planes.are_rows_gapless() || planes.column_stride < 0 ||
      planes.column_stride > UINT32_MAX / kMostItems)
    return false;

  const bool is_tiny = items <= kMostTinyItems;
  const int64_t wanted =
      round_up<int64_t>(divide_up<int64_t>(items, is_tiny ? kFewLoads : kManyLoads<T>), kWarpSize);
  const int64_t blocks = divide_up<int64_t>(planes.count(), stream.device().info().multiprocessors);
  const int64_t threads = std::min(wanted, kMaxSmallThreads / kWarpSize / blocks * kWarpSize);
  if (threads < wanted && (is_tiny || threads < kFewestThreads)) return false;
  const auto kernel = is_tiny ? summarise_small<T, kFewLoads> : summarise_small<T, kManyLoads<T>>;
  const SmallPlanes<T> small{static_cast<const T*>(planes.data), planes.image_stride,
                             planes.channel_stride, static_cast<uint32_t>(planes.column_stride),
                             items};
  kernel<<<dim3(planes.channels, planes.images), threads, 0, stream.handle()>>>(outputs, small);
  check_launch("statistics");
  return true;
}

}  // namespace

void run_on_cuda(const Input& input, const Outputs& outputs, const Stream& stream) {
  const DeviceScope scope(stream.device());
  Allocation memory;
  // Whole planes need no table, which for a large batch is an upload.
  const bool are_whole = std::all_of(input.rects.begin(), input.rects.end(), [&](const Rect& rect) {
    return rect.width == input.planes.width && rect.height == input.planes.height;
  });
  const Patches patches{are_whole ? Table<Rect>{} : make_table(input.rects, memory, stream)};
  visit_dtype(input.dtype, [&](auto item) {
    using T = decltype(item);
    if (are_whole && input.patches == 1 && launch_if_small<T>(input.planes, outputs, stream))
      return;
    if (input.planes.is_interleaved_rgb()) return launch<T, kRgb>(input, outputs, patches, stream);
    launch<T, 1>(input, outputs, patches, stream);
  });
}

}  // namespace cudatensor::reduce
