#include "kernels/resize/cuda_pairs.cuh"
#include "kernels/resize/cuda_store.cuh"
#include "kernels/resize/cuda_windows.cuh"
#include "tensor/copy.hpp"
#include "tensor/cuda_check.cuh"

namespace cudatensor::resizing {
namespace {

struct Arguments {
  // A few plans travel with the launch, which saves a copy where latency counts most.
  static constexpr int kCarriedPlans = 4;

  Target target;
  Filter filter;
  int frame_count;
  const FramePlan* uploaded_plans;
  FramePlan carried_plans[kCarriedPlans];
};

template <int Threads>
__device__ void fetch_plan(const Arguments& arguments, FramePlan& plan) {
  static_assert(sizeof(FramePlan) / sizeof(uint64_t) <= Threads);
  const FramePlan* plans =
      arguments.uploaded_plans != nullptr ? arguments.uploaded_plans : arguments.carried_plans;
  if (threadIdx.x < sizeof(FramePlan) / sizeof(uint64_t)) {
    reinterpret_cast<uint64_t*>(&plan)[threadIdx.x] =
        reinterpret_cast<const uint64_t*>(plans + blockIdx.z)[threadIdx.x];
  }
  __syncthreads();
}

// One block for each tile of each image.
template <class Sampler, class Item>
__global__ void __launch_bounds__(Sampler::Tile::kThreads, Sampler::kBlocksPerMultiprocessor)
    resize_tiles(const __grid_constant__ Arguments arguments) {
  using Tile = typename Sampler::Tile;
  __shared__ Tile tile;
  __shared__ Sampler sampler;
  __shared__ uint64_t plan_memory[sizeof(FramePlan) / sizeof(uint64_t)];
  auto& plan = reinterpret_cast<FramePlan&>(plan_memory);

  Shows shows = Shows::zeros;
  if (blockIdx.z < arguments.frame_count) {
    fetch_plan<Tile::kThreads>(arguments, plan);
    shows = Tile::shows(plan.content) ? Shows::picture : Shows::padding;
  }
  if (shows == Shows::picture) {
    sampler.fill(tile, plan, arguments.filter);
    __syncthreads();
  }
  store_tile<Item>(tile, shows, plan, arguments.target);
}

template <class Sampler>
void launch(const Arguments& arguments, const Stream& stream) {
  using Tile = typename Sampler::Tile;
  const Target& target = arguments.target;
  const dim3 tiles(divide_up(target.size.width, Tile::kWidth),
                   divide_up(target.size.height, Tile::kHeight), target.slots);
  visit_item_type(target, [&](auto item) {
    resize_tiles<Sampler, decltype(item)><<<tiles, Tile::kThreads, 0, stream.handle()>>>(arguments);
  });
  check_launch("resize");
}

}  // namespace

void run_on_cuda(const Plan& plan, const Stream& stream) {
  const DeviceScope scope(stream.device());
  Arguments arguments{plan.target, plan.filter, static_cast<int>(plan.frames.size())};
  Allocation table;
  if (arguments.frame_count <= Arguments::kCarriedPlans) {
    std::copy(plan.frames.begin(), plan.frames.end(), arguments.carried_plans);
  } else {
    table = upload_arguments(plan.frames.data(), plan.frames.size() * sizeof(FramePlan), stream);
    arguments.uploaded_plans = static_cast<const FramePlan*>(table.data());
  }
  has_pairs(plan.filter) ? launch<PairSampler>(arguments, stream)
                         : launch<WindowSampler>(arguments, stream);
}

}  // namespace cudatensor::resizing
