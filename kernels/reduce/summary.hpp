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
template <End kEnd, class V, class Index = int64_t>
struct Extreme {
  V value;
  Index stretch;

  CUDATENSOR_HD static Extreme none() {
    using Limits = std::numeric_limits<V>;
    constexpr V kTop = Limits::has_infinity ? Limits::infinity() : Limits::max();
    constexpr V kBottom = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
    return {kEnd == End::least ? kTop : kBottom, std::numeric_limits<Index>::max()};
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

/// An extreme as the plane holds it, and its index.
template <class T>
struct Found {
  T item;
  int64_t index;
};

/// Walks along a row of a plane.
template <class T>
struct Cursor {
  CUDATENSOR_HD Cursor(const Planes& planes, uint32_t plane, int64_t start)
      : address(planes.start<T>(plane) + planes.offset(start)),
        stride(planes.column_stride),
        at{*address, start} {}

  /// `value` must lie ahead.
  CUDATENSOR_HD Found<T> seek(Value<T> value) {
    for (; !is_tie<Value<T>>(at.item, value); ++at.index) at.item = *(address += stride);
    return at;
  }

  const T* address;
  int64_t stride;
  Found<T> at;
};

template <class T>
CUDATENSOR_HD void write_results(const Moments<T>& moments, Count count, const Found<T>& min,
                                 const Found<T>& max, uint32_t plane, const Outputs& out) {
  constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
  const auto is_finite = [](Value<T> value) { return std::isfinite(static_cast<double>(value)); };
  const auto sum = static_cast<double>(moments.sum);
  const bool has_items = moments.count > 0;
  out.count[plane] = moments.count;
  out.sum[plane] = sum;
  out.sumsq[plane] = static_cast<double>(moments.squares);
  out.argmin[plane] = min.index;
  out.argmax[plane] = max.index;
  out.mean[plane] = has_items ? sum / static_cast<double>(moments.count) : kNaN;
  out.std[plane] = has_items && is_finite(min.item) && is_finite(max.item)
                       ? sqrt(moments.variance(count))
                       : kNaN;
  static_cast<T*>(out.min)[plane] = min.item;
  static_cast<T*>(out.max)[plane] = max.item;
}

/// Writes the statistics of a plane, from the summary of all its items.
template <class T>
CUDATENSOR_HD void write_results(const Summary<T>& summary, const Planes& planes, uint32_t plane,
                                 const Outputs& out) {
  Found<T> min{T{}, -1};
  Found<T> max = min;
  if (summary.moments.count > 0) {
    // Both are made first, so that their reads are under way together.
    Cursor<T> to_min(planes, plane, summary.min.stretch);
    Cursor<T> to_max(planes, plane, summary.max.stretch);
    min = to_min.seek(summary.min.value);
    max = to_max.seek(summary.max.value);
  }
  write_results(summary.moments, summary.moments.count, min, max, plane, out);
}

}  // namespace cudatensor::reduce
