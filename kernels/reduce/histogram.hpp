#pragma once

#include <vector>

#include "kernels/reduce/coverage.hpp"
#include "tensor/any_tensor.hpp"
#include "tensor/stream.hpp"

namespace cudatensor {

inline constexpr int kMaxBins = 1 << 16;

/// What a histogram's bins divide equally, as numpy.histogram does for float64 items: a bin holds
/// its lower edge, and the last its upper edge too. NaN is in none.
struct HistogramRange {
  double low = 0;
  double high = 1;
  bool clamps = false;  ///< Items beyond the range count in the nearest bin, rather than in none.

  /// Whether it is finite, and float64 tells the edges of so many bins apart.
  bool can_hold(int64_t bins) const;
};

/// Counts the items of the axes from `axis` on. `counts` is int64 and contiguous, and has the axes
/// before `axis`, then one for the bins.
void histogram(const AnyConstTensor& input, int axis, const HistogramRange& range,
               const AnyTensor& counts, const Stream& stream);

/// Counts each channel of `images` over that image's `coverage`, into [N,C,bins]. `images` is
/// [N,C,H,W] with up to 4 channels, each of which has its range; pass NHWC as a permuted view.
void image_histogram(const AnyConstTensor& images, const std::vector<Coverage>& coverage,
                     const std::vector<HistogramRange>& ranges, const AnyTensor& counts,
                     const Stream& stream);

}  // namespace cudatensor
