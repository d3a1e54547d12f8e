#include "kernels/resize/cuda_bytes.cuh"
#include "kernels/resize/cuda_gather.cuh"
#include "kernels/resize/cuda_launch.cuh"
#include "kernels/resize/cuda_tuning.cuh"
#include "kernels/resize/cuda_windows.cuh"

namespace cudatensor::resizing {
namespace {

template <class Tuning, class Frames>
__global__ void __launch_bounds__(Tuning::kThreads, Tuning::kBlocksPerMultiprocessor)
    resize_bytes(const __grid_constant__ Arguments<Frames> arguments) {
  extern __shared__ __align__(16) uint8_t band_memory[];
  __shared__ ByteScaler<Tuning> scaler;

  const bool has_frame = blockIdx.z < arguments.frames.frame_count;
  const FramePlan& plan = arguments.frames.template fetch<Tuning::kThreads>(blockIdx.z);
  const Tile tile({Tuning::kWidth, arguments.layout.size.height},
                  has_frame ? plan.content : Rect{});
  scaler.paint(band_memory, arguments.band, arguments.target, tile, plan, arguments.filter,
               has_frame);
}

// `shared_bytes` gives a block's dynamic shared memory, from the layout.
template <class Tuning, class SharedBytes>
CanvasLayout halve_to_fit(const Target& target, const SharedBytes& shared_bytes,
                          const Stream& stream) {
  CanvasLayout layout{target, {Tuning::kWidth, Tuning::kMaxHeight}};
  while (layout.size.height > Tuning::kMinHeight &&
         (shared_bytes(layout) > Tuning::kMaxSharedBytes ||
          blocks_per_multiprocessor(target, layout.size, stream) < Tuning::kMinBlocks)) {
    layout.size.height /= 2;
  }
  return layout;
}

// Tiles without a picture are soon done, and do not count.
template <class Tuning>
Size banded_tile(const Plan& plan, const Stream& stream) {
  const auto blocks_with = [&](int height) {
    int64_t blocks = 0;
    for (const FramePlan& frame : plan.frames) {
      const Rect& content = frame.content;
      blocks += divide_up(content.x % Tuning::kWidth + content.width, Tuning::kWidth) *
                divide_up(content.y % height + content.height, height);
    }
    return blocks;
  };
  const int wave = stream.device().info().multiprocessors * Tuning::kBlocksPerMultiprocessor;
  for (int height = Tuning::kMinHeight; height <= Tuning::kMaxHeight;
       height += Tuning::kMinHeight) {
    if (blocks_with(height) <= wave) return {Tuning::kWidth, height};
  }
  return {Tuning::kWidth, Tuning::kHeightOfManyWaves};
}

template <class Sampler, class Tuning, class Frames>
void launch_tiles(Arguments<Frames>& arguments, const Stream& stream) {
  const auto canvas_bytes = [](const CanvasLayout& layout) { return layout.bytes(); };
  arguments.layout = halve_to_fit<Tuning>(arguments.target, canvas_bytes, stream);
  launch<Tuning>(resize_tiles<Sampler, Tuning, Frames>, arguments.layout.bytes(), arguments,
                 stream);
}

template <class Tuning, class Frames>
void launch_bytes(Arguments<Frames>& arguments, const Plan& plan, const Stream& stream) {
  Size& band = arguments.band;
  if constexpr (Tuning::kBands == 1) {
    const auto patch_bytes = [&](const CanvasLayout& layout) {
      const Size patch = ByteScaler<Tuning>::patch_size(plan, layout.size);
      return patch.width * patch.height;
    };
    arguments.layout = halve_to_fit<Tuning>(plan.target, patch_bytes, stream);
    band = ByteScaler<Tuning>::patch_size(plan, arguments.layout.size);
  } else {
    arguments.layout = {plan.target, banded_tile<Tuning>(plan, stream)};
    band = {Tuning::kBandPitch, Tuning::kBandRows};
  }
  launch<Tuning>(resize_bytes<Tuning, Frames>, Tuning::kBands * band.width * band.height, arguments,
                 stream);
}

template <class Tuning, class Frames>
void launch_gather(Arguments<Frames>& arguments, const Plan& plan, const Stream& stream) {
  const auto has_triplets = [](const FramePlan& frame) { return frame.has_triplets; };
  if (ByteScaler<ForBytes<Tuning>>::suits(plan)) {
    launch_bytes<ForBytes<Tuning>>(arguments, plan, stream);
  } else if (Tuning::kTaps == 2 && ByteScaler<BandedTuning>::suits(plan)) {
    launch_bytes<BandedTuning>(arguments, plan, stream);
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

void launch_antialiased(Arguments<Batch>& arguments, const Plan& plan, const Stream& stream) {
  const int64_t blocks = blocks_per_multiprocessor(
      plan.target, {WindowTuning::kWidth, WindowTuning::kMaxHeight}, stream);
  double ratios = 0;
  for (const FramePlan& frame : plan.frames) {
    if (!frame.content.empty())
      ratios += std::abs(frame.grids[0].x.slope) / frame.grids[0].x.divisor;
  }
  if (blocks < SmallWindowTuning::kBelowBlocks) {
    launch_windows<SmallWindowTuning>(arguments, stream);
  } else if (blocks >= MildWindowTuning::kFromBlocks &&
             ratios < MildWindowTuning::kBelowRatio * plan.frames.size()) {
    launch_windows<MildWindowTuning>(arguments, stream);
  } else {
    launch_windows<WindowTuning>(arguments, stream);
  }
}

void launch_with_tones(Arguments<Batch>& arguments, const Stream& stream) {
  using Pairs = ForTones<PairTuning>;
  using Cubic = ForTones<CubicTuning>;
  if (arguments.filter.antialias) return launch_windows<ForTones<WindowTuning>>(arguments, stream);
  has_pairs(arguments.filter) ? launch_tiles<GatherSampler<Pairs, false>, Pairs>(arguments, stream)
                              : launch_tiles<GatherSampler<Cubic, false>, Cubic>(arguments, stream);
}

void launch_on_plain_cores(const Plan& plan, const Stream& stream) {
  const bool maps_tones =
      std::any_of(plan.frames.begin(), plan.frames.end(),
                  [](const FramePlan& frame) { return frame.tones.transfer != Transfer::sdr; });
  if (plan.frames.size() == 1 && has_pairs(plan.filter) && !maps_tones) {
    Arguments<LoneFrame> arguments{plan.target, plan.filter, {}, {plan.frames[0]}};
    return launch_gather<PairTuning>(arguments, plan, stream);
  }

  BatchArguments arguments(plan, stream);
  if (maps_tones) {
    launch_with_tones(arguments, stream);
  } else if (has_pairs(plan.filter)) {
    launch_gather<PairTuning>(arguments, plan, stream);
  } else if (!plan.filter.antialias) {
    launch_gather<CubicTuning>(arguments, plan, stream);
  } else {
    launch_antialiased(arguments, plan, stream);
  }
}

}  // namespace

void run_on_cuda(const Plan& plan, const Stream& stream) {
  const auto suits = [&](const FramePlan& frame) {
    return suits_products(frame, plan.filter, stream.device());
  };
  const size_t suited = std::count_if(plan.frames.begin(), plan.frames.end(), suits);
  if (suited == 0) return launch_on_plain_cores(plan, stream);
  if (suited == plan.frames.size()) return launch_products(plan, stream);

  Plan part = plan;
  for (FramePlan& frame : part.frames) frame.is_left_out = suits(frame);
  launch_on_plain_cores(part, stream);
  for (FramePlan& frame : part.frames) frame.is_left_out = !frame.is_left_out;
  launch_products(part, stream);
}

}  // namespace cudatensor::resizing
