// Sharpness and motion as the backends take them. Each adds up two terms for a pixel. Internal.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <vector>

#include "kernels/reduce/measures.hpp"
#include "kernels/reduce/plan.hpp"

namespace cudatensor::reduce {

template <class T>
inline constexpr bool kIsImageItem = sizeof(T) <= (std::is_integral_v<T> ? 2 : 4) &&
                                     !std::is_same_v<T, int8_t> && !std::is_same_v<T, int16_t>;

/// Calls `function(T{})` if `dtype` is a type of images.
template <class Function>
void visit_image_dtype(DType dtype, Function function) {
  visit_dtype(dtype, [&](auto item) {
    if constexpr (kIsImageItem<decltype(item)>) function(item);
  });
}

/// In which pixels are added and subtracted.
template <class T>
using Wide = std::conditional_t<std::is_integral_v<T>, int32_t, double>;

/// The sums of two terms over some pixels, and their number. All zeros stand for none.
struct Totals {
  double first;
  double second;
  int64_t count;

  CUDATENSOR_HD Totals operator+(const Totals& other) const {
    return {first + other.first, second + other.second, count + other.count};
  }

  CUDATENSOR_HD double mean_of(double sum) const {
    return count > 0 ? sum / static_cast<double>(count) : std::numeric_limits<double>::quiet_NaN();
  }
};

/// The terms are the Laplacian's deviation from its value at the plane's first interior pixel, and
/// the square of that. A Laplacian far from zero thus does not cancel.
template <class T>
struct Laplacian {
  /// Holds the sum of 1,024 squares.
  using Square = std::conditional_t<sizeof(T) == 1, uint32_t,
                                    std::conditional_t<std::is_integral_v<T>, int64_t, double>>;

  CUDATENSOR_HD static Wide<T> of(Wide<T> centre, Wide<T> left, Wide<T> right, Wide<T> above,
                                  Wide<T> below) {
    return (left + right) + (above + below) - 4 * centre;
  }

  /// At the corner of `patch`.
  CUDATENSOR_HD static Wide<T> origin(const Planes& planes, uint32_t plane, const Rect& patch) {
    if (patch.empty()) return 0;
    const int64_t across = planes.column_stride;
    const int64_t down = planes.row_stride;
    const T* at = planes.start<T>(plane) + patch.y * down + patch.x * across;
    return of(*at, at[-across], at[across], at[-down], at[down]);
  }

  CUDATENSOR_HD static Square square(Wide<T> deviation) {
    return static_cast<Square>(deviation) * static_cast<Square>(deviation);
  }
};

struct SharpnessTask {
  double* variances;

  CUDATENSOR_HD void finish(uint32_t plane, const Totals& totals) const {
    const double mean = totals.mean_of(totals.first);
    const double variance = totals.mean_of(totals.second) - mean * mean;
    variances[plane] = variance < 0 ? 0 : variance;
  }
};

/// The terms are a pixel's distance from its previous value, and whether that is over a threshold.
template <class T>
struct Change {
  CUDATENSOR_HD static Wide<T> distance(Wide<T> now, Wide<T> before) {
    return std::abs(now - before);
  }

  /// An integer is over a threshold exactly if it is over its floor.
  CUDATENSOR_HD static Wide<T> limit(double threshold) {
    return static_cast<Wide<T>>(std::is_integral_v<T> ? fmin(threshold, UINT16_MAX) : threshold);
  }
};

/// An image with no previous one is only copied, and counts no pixels.
struct MotionOutputs {
  double* difference;
  double* changed;

  CUDATENSOR_HD void finish(uint32_t plane, const Totals& totals) const {
    difference[plane] = totals.mean_of(totals.first);
    changed[plane] = totals.mean_of(totals.second);
  }
};

struct MotionTask {
  const std::vector<MotionLink>& links;
  ByChannel<double> thresholds;
  MotionOutputs outputs;
};

void run_on_cpu(const Input& input, const SharpnessTask& task, const Stream& stream);
void run_on_cuda(const Input& input, const SharpnessTask& task, const Stream& stream);
void run_on_cpu(const Input& input, const MotionTask& task, const Stream& stream);
void run_on_cuda(const Input& input, const MotionTask& task, const Stream& stream);

}  // namespace cudatensor::reduce
