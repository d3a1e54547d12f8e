#include "kernels/resize/cuda_launch.cuh"
#include "kernels/resize/cuda_products.cuh"
#include "kernels/resize/cuda_tuning.cuh"

namespace cudatensor::resizing {
namespace {

template <class Tuning>
void launch_patches(const Plan& plan, const Stream& stream) {
  int table_bytes = 0;
  for (const FramePlan& frame : plan.frames) {
    if (!frame.is_left_out && !frame.content.empty())
      table_bytes =
          std::max(table_bytes, WeightTables(frame, plan.filter.method).bytes(Tuning::kWidth));
  }
  BatchArguments arguments(plan, stream);
  arguments.layout = {plan.target, {Tuning::kWidth, Tuning::kWidth}};
  const auto kernel = plan.filter.method == Method::bicubic
                          ? resize_tiles<ProductSampler<Tuning, Method::bicubic>, Tuning, Batch>
                          : resize_tiles<ProductSampler<Tuning, Method::bilinear>, Tuning, Batch>;
  launch<Tuning>(kernel, arguments.layout.bytes() + table_bytes, arguments, stream);
}

// Each component has a plane of its own, or the last two share one.
bool has_dense_planes(const Sources& sources) {
  const auto& [first, second, third] = sources.components;
  const bool are_paired = second.step == 2 && third.step == 2 && second.plane == third.plane;
  return sources.word_bytes == 1 && first.step == 1 &&
         (are_paired || (second.step == 1 && third.step == 1));
}

// Rows of other widths are mostly not aligned, and WindowSampler reads those faster. Their
// addresses must not decide, or an image would depend on where its frame lies.
bool has_round_width(const Sources& sources) {
  return std::all_of(sources.components, sources.components + 3,
                     [](const Source& source) { return source.row_bytes % Piece::kBytes == 0; });
}

}  // namespace

bool suits_products(const FramePlan& frame, const Filter& filter, const Device& device) {
  if (!filter.antialias || device.info().code_architecture < kMinProductArchitecture) return false;
  if (frame.content.empty()) return true;
  const Grid& grid = frame.grids[0];
  if (!has_dense_planes(frame.sources) || !has_round_width(frame.sources) ||
      frame.tones.transfer != Transfer::sdr ||
      std::min(WeightTables::ratio_of(grid.x), WeightTables::ratio_of(grid.y)) <
          ProductTuning::kFromRatio) {
    return false;
  }
  const WeightTables tables(frame, filter.method);
  const int pieces =
      std::max(tables.stretches.of(0), tables.stretches.of(1) * frame.sources.components[1].step);
  return pieces <= ProductTuning::kMaxStretches &&
         tables.bytes(ProductTuning::kWidth) <= ProductTuning::kMaxTableBytes;
}

void launch_products(const Plan& plan, const Stream& stream) {
  const Size tile{ProductTuning::kWidth, ProductTuning::kWidth};
  const auto is_whole = [](const FramePlan& frame) {
    const auto& sources = frame.sources.components;
    return frame.is_left_out || std::all_of(sources, sources + 3, is_aligned);
  };
  if (blocks_per_multiprocessor(plan.target, tile, stream) < SmallProductTuning::kBelowBlocks) {
    launch_patches<SmallProductTuning>(plan, stream);
  } else if (std::all_of(plan.frames.begin(), plan.frames.end(), is_whole)) {
    launch_patches<WholeProductTuning>(plan, stream);
  } else {
    launch_patches<ProductTuning>(plan, stream);
  }
}

}  // namespace cudatensor::resizing
