#include "kernels/reduce/histogram.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/reduce/arguments.hpp"
#include "kernels/reduce/histogram_plan.hpp"
#include "tensor/copy.hpp"

namespace cudatensor {
namespace {

/// `shape` is that of the axes that are kept. The last of `ranges` serves any further channels.
void count(const reduce::Operation& operation, const reduce::Input& input,
           const std::vector<HistogramRange>& ranges, Shape shape, const AnyTensor& counts,
           const Stream& stream) {
  const int64_t bins = counts.rank() > 0 ? counts.size(counts.rank() - 1) : 0;
  operation.require(bins >= 1 && bins <= kMaxBins, "there are ", bins,
                    " bins, and must be from 1 to the limit of ", kMaxBins);
  shape.push_back(bins);
  reduce::HistogramTask task{
      {}, static_cast<int>(bins), operation.result<int64_t>("counts", counts, shape)};
  for (size_t c = 0; c < reduce::kMaxChannels && !ranges.empty(); ++c) {
    const HistogramRange& range = ranges[std::min(c, ranges.size() - 1)];
    operation.require(range.can_hold(bins), "the range from ", range.low, " to ", range.high,
                      " cannot be cut into ", bins, " bins");
    task.bins.values[c] = {range, task.bin_count};
  }
  zero_bytes(task.counts, counts.count() * sizeof(int64_t), stream);
  operation.run(input, task, stream);
}

}  // namespace

bool HistogramRange::can_hold(int64_t bins) const {
  const double width = (high - low) / static_cast<double>(bins);
  return std::isnormal(width) && width > 0x1p-50 * std::max(std::abs(low), std::abs(high));
}

void histogram(const AnyConstTensor& input, int axis, const HistogramRange& range,
               const AnyTensor& counts, const Stream& stream) {
  const reduce::Operation operation("histogram");
  const reduce::Input rows = operation.tensor(input, axis);
  count(operation, rows, {range}, input.shape().axes(0, axis), counts, stream);
}

void image_histogram(const AnyConstTensor& images, const std::vector<Coverage>& coverage,
                     const std::vector<HistogramRange>& ranges, const AnyTensor& counts,
                     const Stream& stream) {
  const reduce::Operation operation("image_histogram");
  const reduce::Input input = operation.images(images, coverage);
  operation.check_one_for_each_channel("ranges", ranges.size(), input);
  count(operation, input, ranges, images.shape().axes(0, 2), counts, stream);
}

}  // namespace cudatensor
