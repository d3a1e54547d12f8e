// How sharp images are, and how much they have changed.
//
// `images` is [N,C,H,W] of uint8, uint16, float16, bfloat16 or float32; pass NHWC as a permuted
// view. Results are float64 [N,C] and contiguous, and NaN where there is nothing to measure. On one
// device the same input gives the same bits.
#pragma once

#include <vector>

#include "kernels/reduce/coverage.hpp"
#include "tensor/any_tensor.hpp"
#include "tensor/stream.hpp"

namespace cudatensor {

/// The population variance of the 4-neighbour Laplacian, over the interior of each coverage.
void sharpness(const AnyConstTensor& images, const std::vector<Coverage>& coverage,
               const AnyTensor& result, const Stream& stream);

/// An image's past and future. Each is one image, with the type and strides of the batch.
struct MotionLink {
  const void* previous = nullptr;  ///< Null if there is none. It may be another of the batch.
  void* copy =
      nullptr;  ///< If set, gets the covered pixels and perhaps others. No one's `previous`.
};

struct Motion {
  AnyTensor difference;  ///< The mean absolute difference.
  AnyTensor changed;     ///< The fraction of pixels that differ by more than the threshold.
};

/// Compares each image with its previous one over its coverage, and copies it in the same pass.
/// There are up to 4 channels, each with its threshold.
void motion(const AnyConstTensor& images, const std::vector<Coverage>& coverage,
            const std::vector<MotionLink>& links, const std::vector<double>& thresholds,
            const Motion& results, const Stream& stream);

}  // namespace cudatensor
