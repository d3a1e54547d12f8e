// A histogram as the backends take it, and the rule that gives an item its bin. Internal.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/reduce/histogram.hpp"
#include "kernels/reduce/plan.hpp"

namespace cudatensor::reduce {

/// Items of one byte are counted by their bits, and only those counts are sorted into bins.
template <class T>
inline constexpr bool kCountsLevels = sizeof(T) == 1;
inline constexpr int kLevels = 256;

class Bins {
 public:
  Bins() = default;
  Bins(const HistogramRange& range, int count)
      : low_(range.low),
        high_(range.high),
        width_((high_ - low_) / count),
        per_unit_(1 / width_),
        count_(count),
        below_(range.clamps ? 0 : count),
        above_(range.clamps ? count - 1 : count) {}

  /// The number of bins stands for none. One comparison with the nearest edge decides exactly.
  CUDATENSOR_HD int of(double item) const {
    // Adding this rounds to an integer and leaves it in the low bits, with no slow conversion.
    constexpr double kRounder = 0x1.8p52;
    const double rounded = (item - low_) * per_unit_ + kRounder;
    const auto nearest = static_cast<uint32_t>(bit_cast<uint64_t>(rounded));
    // NumPy rounds the product before it adds; the fma keeps a compiler from fusing the two.
    const double edge = fma(rounded - kRounder, width_, 0.0) + low_;
    const auto bin = static_cast<int>(nearest - (item < edge ? 1U : 0U));
    const int inside = bin < count_ ? bin : count_ - 1;
    const int outside = item < low_ ? below_ : (item > high_ ? above_ : count_);
    return ((item >= low_) & (item <= high_)) ? inside : outside;
  }

 private:
  double low_, high_, width_, per_unit_;
  int count_, below_, above_;
};

struct HistogramTask {
  ByChannel<Bins> bins;
  int bin_count;
  int64_t* counts;  ///< [plane, bin], zeroed.

  /// How many counters an item of T chooses from.
  template <class T>
  CUDATENSOR_HD int counters() const {
    return kCountsLevels<T> ? kLevels : bin_count;
  }

  /// The bin of what a counter has counted; bin_count for none.
  template <class T>
  CUDATENSOR_HD int bin_of_counter(int counter, uint32_t channel) const {
    if constexpr (kCountsLevels<T>) return bins[channel].of(static_cast<T>(counter));
    return counter;
  }
};

void run_on_cpu(const Input& input, const HistogramTask& task, const Stream& stream);
void run_on_cuda(const Input& input, const HistogramTask& task, const Stream& stream);

}  // namespace cudatensor::reduce
