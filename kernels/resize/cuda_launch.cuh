// The kernel that every sampler runs in, and what their launches share.
#pragma once

#include "kernels/resize/cuda_batch.cuh"
#include "kernels/resize/cuda_canvas.cuh"
#include "tensor/copy.hpp"
#include "tensor/runtime.hpp"

namespace cudatensor::resizing {

template <class Frames>
struct Arguments {
  Target target;
  Filter filter;
  CanvasLayout layout;
  Frames frames;
  Size band;  // For a ByteScaler.
};

// One block for each tile of each image.
template <class Sampler, class Tuning, class Frames>
__global__ void __launch_bounds__(Tuning::kThreads, Tuning::kBlocksPerMultiprocessor)
    resize_tiles(const __grid_constant__ Arguments<Frames> arguments) {
  extern __shared__ __align__(16) uint8_t canvas_memory[];
  __shared__ Sampler sampler;

  const bool has_frame = blockIdx.z < arguments.frames.frame_count;
  const FramePlan& plan = arguments.frames.template fetch<Tuning::kThreads>(blockIdx.z);
  if (Tuning::kMaySkip && has_frame && plan.is_left_out) return;
  const Tile tile({Tuning::kWidth, arguments.layout.size.height},
                  has_frame ? plan.content : Rect{});
  const Canvas canvas(canvas_memory, arguments.layout, arguments.target, Tuning::kMapsTones);
  if (tile.has_picture()) sampler.paint(canvas, tile, plan, arguments.filter);
  canvas.paint_background<Tuning::kWidth, Tuning::kThreads>(tile, has_frame);
  __syncthreads();
  canvas.copy_out<Tuning::kWidth, Tuning::kThreads>(tile);
}

/// With the plans that the launch cannot carry, for as long as it is being queued.
struct BatchArguments : Arguments<Batch> {
  BatchArguments(const Plan& plan, const Stream& stream)
      : Arguments{plan.target, plan.filter, {}, {static_cast<int>(plan.frames.size())}} {
    if (frames.carry(plan.frames)) return;
    table = upload_arguments(plan.frames.data(), plan.frames.size() * sizeof(FramePlan), stream);
    frames.uploaded = static_cast<const FramePlan*>(table.data());
  }

  Allocation table;
};

inline dim3 tiles_of(const Target& target, const Size& tile) {
  return dim3(divide_up(target.size.width, tile.width), divide_up(target.size.height, tile.height),
              target.slots);
}

inline int64_t blocks_per_multiprocessor(const Target& target, const Size& tile,
                                         const Stream& stream) {
  const dim3 tiles = tiles_of(target, tile);
  return int64_t{tiles.x} * tiles.y * tiles.z / stream.device().info().multiprocessors;
}

template <class Tuning, class Frames>
void launch(void (*kernel)(Arguments<Frames>), unsigned shared_bytes,
            const Arguments<Frames>& arguments, const Stream& stream) {
  const dim3 tiles = tiles_of(arguments.target, arguments.layout.size);
  stream.device().runtime().launch({reinterpret_cast<const void*>(kernel),
                                    {tiles.x, tiles.y, tiles.z},
                                    Tuning::kThreads,
                                    shared_bytes,
                                    &arguments},
                                   stream.handle());
}

/// Whether ProductSampler makes a frame's image. That does not depend on the rest of its batch, or
/// the image would.
bool suits_products(const FramePlan& frame, const Filter& filter, const Device& device);
void launch_products(const Plan& plan, const Stream& stream);

}  // namespace cudatensor::resizing
