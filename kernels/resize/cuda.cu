#include "kernels/resize/cuda_batch.cuh"
#include "kernels/resize/cuda_gather.cuh"
#include "kernels/resize/cuda_tuning.cuh"
#include "kernels/resize/cuda_windows.cuh"
#include "tensor/copy.hpp"
#include "tensor/cuda_check.cuh"

namespace cudatensor::resizing {
namespace {

struct Arguments {
  Target target;
  Filter filter;
  CanvasLayout layout;
  Batch batch;
};

// One block for each tile of each image.
template <class Sampler, class Tuning>
__global__ void __launch_bounds__(Tuning::kThreads, Tuning::kBlocksPerMultiprocessor)
    resize_tiles(const __grid_constant__ Arguments arguments) {
  extern __shared__ __align__(16) uint8_t canvas_memory[];
  __shared__ Sampler sampler;
  __shared__ __align__(16) uint8_t plan_memory[sizeof(FramePlan)];
  auto& plan = reinterpret_cast<FramePlan&>(plan_memory);

  const bool has_frame = blockIdx.z < arguments.batch.frame_count;
  if (has_frame) arguments.batch.fetch<Tuning::kThreads>(blockIdx.z, plan);
  const Tile tile({Tuning::kWidth, arguments.layout.size.height},
                  has_frame ? plan.content : Rect{});
  const Canvas canvas(canvas_memory, arguments.layout, arguments.target);
  if (tile.has_picture()) sampler.paint(canvas, tile, plan, arguments.filter);
  canvas.paint_background<Tuning::kWidth, Tuning::kThreads>(tile, has_frame);
  __syncthreads();
  canvas.copy_out<Tuning::kWidth, Tuning::kThreads>(tile);
}

dim3 tiles_of(const Target& target, const Size& tile) {
  return dim3(divide_up(target.size.width, tile.width), divide_up(target.size.height, tile.height),
              target.slots);
}

int64_t blocks_per_multiprocessor(const Target& target, const Size& tile, const Stream& stream) {
  const dim3 tiles = tiles_of(target, tile);
  return int64_t{tiles.x} * tiles.y * tiles.z / stream.device().info().multiprocessors;
}

template <class Sampler, class Tuning>
void launch(Arguments& arguments, const Stream& stream) {
  const Target& target = arguments.target;
  CanvasLayout& layout = arguments.layout = {target, {Tuning::kWidth, Tuning::kMaxHeight}};
  while (layout.size.height > Tuning::kMinHeight &&
         (layout.bytes() > kMaxCanvasBytes ||
          blocks_per_multiprocessor(target, layout.size, stream) < kMinBlocks)) {
    layout.size.height /= 2;
  }
  resize_tiles<Sampler, Tuning>
      <<<tiles_of(target, layout.size), Tuning::kThreads, layout.bytes(), stream.handle()>>>(
          arguments);
  check_launch("resize");
}

template <class Tuning>
void launch_windows(Arguments& arguments, const Stream& stream) {
  arguments.filter.method == Method::bicubic
      ? launch<WindowSampler<Tuning, Method::bicubic>, Tuning>(arguments, stream)
      : launch<WindowSampler<Tuning, Method::bilinear>, Tuning>(arguments, stream);
}

}  // namespace

void run_on_cuda(const Plan& plan, const Stream& stream) {
  const DeviceScope scope(stream.device());
  Arguments arguments{plan.target, plan.filter, {}, {static_cast<int>(plan.frames.size())}};
  Allocation table;
  if (!arguments.batch.carry(plan.frames)) {
    table = upload_arguments(plan.frames.data(), plan.frames.size() * sizeof(FramePlan), stream);
    arguments.batch.uploaded = static_cast<const FramePlan*>(table.data());
  }

  const Size window_tile{WindowTuning::kWidth, WindowTuning::kMaxHeight};
  if (has_pairs(plan.filter)) {
    launch<GatherSampler<PairTuning>, PairTuning>(arguments, stream);
  } else if (!plan.filter.antialias) {
    launch<GatherSampler<CubicTuning>, CubicTuning>(arguments, stream);
  } else if (blocks_per_multiprocessor(plan.target, window_tile, stream) <
             SmallWindowTuning::kBelowBlocks) {
    launch_windows<SmallWindowTuning>(arguments, stream);
  } else {
    launch_windows<WindowTuning>(arguments, stream);
  }
}

}  // namespace cudatensor::resizing
