// A partial result: how two merge, and how the last becomes the nine statistics. Internal.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "kernels/reduce/moments.hpp"
#include "kernels/reduce/plan.hpp"

namespace cudatensor::reduce {

template <class V>
CUDATENSOR_HD bool is_nan(V value) {
  if constexpr (std::is_integral_v<V>) {
    return false;
  } else {
    return std::isnan(value);
  }
}

template <class V>
CUDATENSOR_HD bool is_tie(V a, V b) {
  return (a == b) | (is_nan(a) & is_nan(b));  // With || and &&, nvcc branches.
}

enum class End { least, greatest };

/// Whether `a` lies further towards the end than `b`, which it does not tie. NaN lies beyond both.
template <End kEnd, class V>
CUDATENSOR_HD bool is_beyond(V a, V b) {
  return is_nan(a) || (kEnd == End::least ? a < b : a > b);
}

/// The least or greatest value, and the index at which the first stretch of a row that holds it
/// starts. Inner loops thus track no indices; one stretch is searched at the very end.
template <End kEnd, class V>
struct Extreme {
  V value;
  int64_t stretch;

  CUDATENSOR_HD static Extreme none() {
    using Limits = std::numeric_limits<V>;
    constexpr V kTop = Limits::has_infinity ? Limits::infinity() : Limits::max();
    constexpr V kBottom = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
    return {kEnd == End::least ? kTop : kBottom, INT64_MAX};
  }

  CUDATENSOR_HD void merge(const Extreme& other) {
    const bool wins =
        is_tie(other.value, value) ? other.stretch < stretch : is_beyond<kEnd>(other.value, value);
    value = wins ? other.value : value;
    stretch = wins ? other.stretch : stretch;
  }
};

/// All that is kept of some of a plane's items.
template <class T>
struct Summary {
  Moments<T> moments;
  Extreme<End::least, Value<T>> min;
  Extreme<End::greatest, Value<T>> max;

  CUDATENSOR_HD static Summary none() { return {{}, decltype(min)::none(), decltype(max)::none()}; }

  CUDATENSOR_HD void merge(const Summary& other) {
    moments.merge(other.moments);
    min.merge(other.min);
    max.merge(other.max);
  }
};

/// Walks along a row of a plane.
template <class T>
struct Cursor {
  CUDATENSOR_HD Cursor(const Planes& planes, uint32_t plane, int64_t start)
      : address(planes.start<T>(plane) + planes.offset(start)),
        stride(planes.column_stride),
        index(start),
        item(*address) {}

  /// `value` must lie ahead.
  CUDATENSOR_HD void seek(Value<T> value) {
    for (; !is_tie<Value<T>>(item, value); ++index) item = *(address += stride);
  }

  const T* address;
  int64_t stride;
  int64_t index;
  T item;
};

/// Writes the statistics of a plane, from the summary of all its items.
template <class T>
CUDATENSOR_HD void write_results(const Summary<T>& summary, const Planes& planes, uint32_t plane,
                                 const Outputs& out) {
  constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
  const Moments<T>& moments = summary.moments;
  T* const mins = static_cast<T*>(out.min);
  T* const maxes = static_cast<T*>(out.max);
  const auto sum = static_cast<double>(moments.sum);
  out.count[plane] = moments.count;
  out.sum[plane] = sum;
  out.sumsq[plane] = static_cast<double>(moments.squares);
  if (moments.count == 0) {
    out.mean[plane] = out.std[plane] = kNaN;
    mins[plane] = maxes[plane] = T{};
    out.argmin[plane] = out.argmax[plane] = -1;
    return;
  }

  // Both are made first, so that their reads are under way during the arithmetic.
  Cursor<T> min(planes, plane, summary.min.stretch);
  Cursor<T> max(planes, plane, summary.max.stretch);
  const bool is_finite = std::isfinite(static_cast<double>(summary.min.value)) &&
                         std::isfinite(static_cast<double>(summary.max.value));
  out.mean[plane] = sum / static_cast<double>(moments.count);
  out.std[plane] = is_finite ? sqrt(moments.variance()) : kNaN;
  min.seek(summary.min.value);
  max.seek(summary.max.value);
  mins[plane] = min.item;
  maxes[plane] = max.item;
  out.argmin[plane] = min.index;
  out.argmax[plane] = max.index;
}

}  // namespace cudatensor::reduce
