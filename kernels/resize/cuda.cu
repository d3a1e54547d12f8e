#include "kernels/resize/cuda_batch.cuh"
#include "kernels/resize/cuda_pairs.cuh"
#include "kernels/resize/cuda_store.cuh"
#include "kernels/resize/cuda_windows.cuh"
#include "tensor/copy.hpp"
#include "tensor/cuda_check.cuh"

namespace cudatensor::resizing {
namespace {

struct PairTuning {
  using Tile = resizing::Tile<64, 16, 128>;
  static constexpr int kBlocksPerMultiprocessor = 8;
};

struct WindowTuning {
  using Tile = resizing::Tile<32, 16, 128>;
  static constexpr int kBlocksPerMultiprocessor = 5;
  static constexpr int kChunkWords = 384;
  static constexpr int kRowsInFlight = 5;
  static constexpr int kShiftedRowsInFlight = 2;
};

struct Arguments {
  Target target;
  bool whole_fours;
  Filter filter;
  Batch batch;
};

// One block for each tile of each image.
template <class Sampler, int BlocksPerMultiprocessor>
__global__ void __launch_bounds__(Sampler::Tile::kThreads, BlocksPerMultiprocessor)
    resize_tiles(const __grid_constant__ Arguments arguments) {
  using Tile = typename Sampler::Tile;
  __shared__ Tile tile;
  __shared__ Sampler sampler;
  __shared__ __align__(16) uint64_t plan_memory[sizeof(FramePlan) / sizeof(uint64_t)];
  auto& plan = reinterpret_cast<FramePlan&>(plan_memory);

  Shows shows = Shows::zeros;
  if (blockIdx.z < arguments.batch.frame_count) {
    arguments.batch.fetch<Tile::kThreads>(blockIdx.z, plan);
    shows = Tile::shows(plan.content);
  }
  if (has_picture(shows)) {
    sampler.fill(tile, plan, arguments.filter);
    __syncthreads();
  }
  visit_item_type(arguments.target, [&](auto item) {
    using Item = decltype(item);
    const Target& target = arguments.target;
    arguments.whole_fours ? TileWriter<Item, Tile, true>(tile, shows, plan, target).write()
                          : TileWriter<Item, Tile, false>(tile, shows, plan, target).write();
  });
}

template <class Sampler, class Tuning>
void launch(const Arguments& arguments, const Stream& stream) {
  using Tile = typename Sampler::Tile;
  const Target& target = arguments.target;
  const dim3 tiles(divide_up(target.size.width, Tile::kWidth),
                   divide_up(target.size.height, Tile::kHeight), target.slots);
  resize_tiles<Sampler, Tuning::kBlocksPerMultiprocessor>
      <<<tiles, Tile::kThreads, 0, stream.handle()>>>(arguments);
  check_launch("resize");
}

}  // namespace

void run_on_cuda(const Plan& plan, const Stream& stream) {
  const DeviceScope scope(stream.device());
  Arguments arguments{plan.target,
                      has_whole_fours(plan.target),
                      plan.filter,
                      {static_cast<int>(plan.frames.size())}};
  Allocation table;
  if (!arguments.batch.carry(plan.frames)) {
    table = upload_arguments(plan.frames.data(), plan.frames.size() * sizeof(FramePlan), stream);
    arguments.batch.uploaded = static_cast<const FramePlan*>(table.data());
  }
  if (has_pairs(plan.filter)) return launch<PairSampler<PairTuning>, PairTuning>(arguments, stream);
  if (plan.filter.method == Method::bicubic)
    return launch<WindowSampler<WindowTuning, Method::bicubic>, WindowTuning>(arguments, stream);
  launch<WindowSampler<WindowTuning, Method::bilinear>, WindowTuning>(arguments, stream);
}

}  // namespace cudatensor::resizing
