#pragma once

#include <vector>

#include "kernels/reduce/coverage.hpp"
#include "tensor/any_tensor.hpp"
#include "tensor/stream.hpp"

namespace cudatensor {

/// Where the nine results go. Each is contiguous, and has the shape of the axes that are kept.
///
/// Sums never wrap, the variance does not cancel, NaN propagates as in NumPy, and on one device the
/// same input gives the same bits. Of no items, the mean and std are NaN, the indices -1 and the
/// rest 0.
struct Statistics {
  AnyTensor count;   ///< int64
  AnyTensor sum;     ///< float64
  AnyTensor sumsq;   ///< float64
  AnyTensor mean;    ///< float64
  AnyTensor std;     ///< float64, of the population
  AnyTensor min;     ///< The input's type
  AnyTensor max;     ///< The input's type
  AnyTensor argmin;  ///< int64, the first occurrence
  AnyTensor argmax;  ///< int64, the first occurrence
};

/// Reduces the axes from `axis` on, in one pass. An index is a flat one into those axes.
void statistics(const AnyConstTensor& input, int axis, const Statistics& results,
                const Stream& stream);

/// Reduces each channel of `images` over that image's `coverage`, in one pass, to results [N,C].
/// `images` is [N,C,H,W]; pass NHWC as a permuted view. An index is y * W + x in the whole image.
void image_statistics(const AnyConstTensor& images, const std::vector<Coverage>& coverage,
                      const Statistics& results, const Stream& stream);

}  // namespace cudatensor
