#include "kernels/resize/cuda_batch.cuh"
#include "kernels/resize/cuda_bytes.cuh"
#include "kernels/resize/cuda_canvas.cuh"
#include "kernels/resize/cuda_gather.cuh"
#include "kernels/resize/cuda_tuning.cuh"
#include "kernels/resize/cuda_windows.cuh"
#include "tensor/copy.hpp"
#include "tensor/cuda_check.cuh"

namespace cudatensor::resizing {
namespace {

template <class Frames>
struct Arguments {
  Target target;
  Filter filter;
  CanvasLayout layout;
  Frames frames;
  int patch_pitch;  // For a ByteScaler.
};

// One block for each tile of each image.
template <class Sampler, class Tuning, class Frames>
__global__ void __launch_bounds__(Tuning::kThreads, Tuning::kBlocksPerMultiprocessor)
    resize_tiles(const __grid_constant__ Arguments<Frames> arguments) {
  extern __shared__ __align__(16) uint8_t canvas_memory[];
  __shared__ Sampler sampler;

  const bool has_frame = blockIdx.z < arguments.frames.frame_count;
  const FramePlan& plan = arguments.frames.template fetch<Tuning::kThreads>(blockIdx.z);
  const Tile tile({Tuning::kWidth, arguments.layout.size.height},
                  has_frame ? plan.content : Rect{});
  const Canvas canvas(canvas_memory, arguments.layout, arguments.target);
  if (tile.has_picture()) sampler.paint(canvas, tile, plan, arguments.filter);
  canvas.paint_background<Tuning::kWidth, Tuning::kThreads>(tile, has_frame);
  __syncthreads();
  canvas.copy_out<Tuning::kWidth, Tuning::kThreads>(tile);
}

template <class Tuning, class Frames>
__global__ void __launch_bounds__(Tuning::kThreads, Tuning::kBlocksPerMultiprocessor)
    resize_bytes(const __grid_constant__ Arguments<Frames> arguments) {
  extern __shared__ __align__(16) uint8_t patch_memory[];
  __shared__ ByteScaler<Tuning> scaler;

  const bool has_frame = blockIdx.z < arguments.frames.frame_count;
  const FramePlan& plan = arguments.frames.template fetch<Tuning::kThreads>(blockIdx.z);
  const Tile tile({Tuning::kWidth, arguments.layout.size.height},
                  has_frame ? plan.content : Rect{});
  scaler.paint(patch_memory, arguments.patch_pitch, arguments.target, tile, plan, arguments.filter,
               has_frame);
}

dim3 tiles_of(const Target& target, const Size& tile) {
  return dim3(divide_up(target.size.width, tile.width), divide_up(target.size.height, tile.height),
              target.slots);
}

int64_t blocks_per_multiprocessor(const Target& target, const Size& tile, const Stream& stream) {
  const dim3 tiles = tiles_of(target, tile);
  return int64_t{tiles.x} * tiles.y * tiles.z / stream.device().info().multiprocessors;
}

// `shared_bytes` gives a block's dynamic shared memory, from the layout.
template <class Tuning, class Frames, class SharedBytes>
void launch(void (*kernel)(Arguments<Frames>), const SharedBytes& shared_bytes,
            Arguments<Frames>& arguments, const Stream& stream) {
  const Target& target = arguments.target;
  CanvasLayout& layout = arguments.layout = {target, {Tuning::kWidth, Tuning::kMaxHeight}};
  while (layout.size.height > Tuning::kMinHeight &&
         (shared_bytes(layout) > Tuning::kMaxSharedBytes ||
          blocks_per_multiprocessor(target, layout.size, stream) < Tuning::kMinBlocks)) {
    layout.size.height /= 2;
  }
  kernel<<<tiles_of(target, layout.size), Tuning::kThreads, shared_bytes(layout),
           stream.handle()>>>(arguments);
  check_launch("resize");
}

template <class Sampler, class Tuning, class Frames>
void launch_tiles(Arguments<Frames>& arguments, const Stream& stream) {
  const auto canvas_bytes = [](const CanvasLayout& layout) { return layout.bytes(); };
  launch<Tuning>(resize_tiles<Sampler, Tuning, Frames>, canvas_bytes, arguments, stream);
}

template <class Tuning, class Frames>
void launch_gather(Arguments<Frames>& arguments, const Plan& plan, const Stream& stream) {
  const auto has_triplets = [](const FramePlan& frame) { return frame.has_triplets; };
  using Bytes = ForBytes<Tuning>;
  if (ByteScaler<Bytes>::suits(plan)) {
    const auto patch_bytes = [&](const CanvasLayout& layout) {
      const Size patch = ByteScaler<Bytes>::patch_size(plan, layout.size);
      arguments.patch_pitch = patch.width;
      return patch.width * patch.height;
    };
    launch<Bytes>(resize_bytes<Bytes, Frames>, patch_bytes, arguments, stream);
  } else if (std::all_of(plan.frames.begin(), plan.frames.end(), has_triplets)) {
    launch_tiles<GatherSampler<ForTriplets<Tuning>, true>, ForTriplets<Tuning>>(arguments, stream);
  } else {
    launch_tiles<GatherSampler<Tuning, false>, Tuning>(arguments, stream);
  }
}

template <class Tuning>
void launch_windows(Arguments<Batch>& arguments, const Stream& stream) {
  arguments.filter.method == Method::bicubic
      ? launch_tiles<WindowSampler<Tuning, Method::bicubic>, Tuning>(arguments, stream)
      : launch_tiles<WindowSampler<Tuning, Method::bilinear>, Tuning>(arguments, stream);
}

}  // namespace

void run_on_cuda(const Plan& plan, const Stream& stream) {
  const DeviceScope scope(stream.device());
  if (plan.frames.size() == 1 && has_pairs(plan.filter)) {
    Arguments<LoneFrame> arguments{plan.target, plan.filter, {}, {plan.frames[0]}};
    return launch_gather<PairTuning>(arguments, plan, stream);
  }

  Arguments<Batch> arguments{plan.target, plan.filter, {}, {static_cast<int>(plan.frames.size())}};
  Allocation table;
  if (!arguments.frames.carry(plan.frames)) {
    table = upload_arguments(plan.frames.data(), plan.frames.size() * sizeof(FramePlan), stream);
    arguments.frames.uploaded = static_cast<const FramePlan*>(table.data());
  }

  const Size window_tile{WindowTuning::kWidth, WindowTuning::kMaxHeight};
  if (has_pairs(plan.filter)) {
    launch_gather<PairTuning>(arguments, plan, stream);
  } else if (!plan.filter.antialias) {
    launch_gather<CubicTuning>(arguments, plan, stream);
  } else if (blocks_per_multiprocessor(plan.target, window_tile, stream) <
             SmallWindowTuning::kBelowBlocks) {
    launch_windows<SmallWindowTuning>(arguments, stream);
  } else {
    launch_windows<WindowTuning>(arguments, stream);
  }
}

}  // namespace cudatensor::resizing
