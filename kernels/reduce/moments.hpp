// Sums and variances that neither wrap nor cancel. A short run of items is added up in a Tally;
// that becomes Moments, which merge without limit. Internal.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "tensor/portability.hpp"

namespace cudatensor::reduce {

/// The most that is reduced to one result. The integers below are wide enough for it.
inline constexpr int64_t kMaxPlaneBytes = int64_t{8} << 30;

/// The most items in one Tally.
inline constexpr int kMaxRun = 1 << 15;

/// Whether the squares of T are added up as integers.
template <class T>
inline constexpr bool kIsExact = std::is_integral_v<T> && sizeof(T) <= 4;

/// Of four types, that for items of 1, 2, 4 or 8 bytes.
template <class T, class For1, class For2, class For4, class For8>
using BySize = std::conditional_t<sizeof(T) <= 2, std::conditional_t<sizeof(T) == 1, For1, For2>,
                                  std::conditional_t<sizeof(T) == 4, For4, For8>>;

template <class T, class ForIntegers>
using OrDouble = std::conditional_t<std::is_integral_v<T>, ForIntegers, double>;

/// An item as a register holds it.
template <class T>
using Value = std::conditional_t<std::is_integral_v<T>, BySize<T, int32_t, int32_t, T, T>,
                                 BySize<T, float, float, float, double>>;

/// a - b, rounded once: 64-bit integers that differ by 1 can be the same double.
template <class V>
CUDATENSOR_HD double difference(V a, V b) {
  if constexpr (std::is_integral_v<V>) {
    const uint64_t gap = static_cast<uint64_t>(a) - static_cast<uint64_t>(b);
    return a >= b ? static_cast<double>(gap) : -static_cast<double>(-gap);
  } else {
    return static_cast<double>(a) - static_cast<double>(b);
  }
}

/// A count and its reciprocal. A GPU divides doubles slowly, so the host may make it beforehand.
struct Count {
  CUDATENSOR_HD Count(int64_t n) : items(n), reciprocal(n > 0 ? 1 / static_cast<double>(n) : 0) {}

  int64_t items;
  double reciprocal;
};

/// Sums over a run. Deviations are from an origin that is one of the run's items, so at worst they
/// cancel by a factor of the run's length. Those that Moments<T> does not read are optimised away.
template <class T>
struct Tally {
  using Sum = OrDouble<T, BySize<T, int32_t, int32_t, int64_t, __int128_t>>;
  using Squares = OrDouble<T, BySize<T, uint32_t, uint64_t, __uint128_t, double>>;

  Sum sum = 0;
  Squares squares = 0;
  double deviations = 0;
  double squared_deviations = 0;

  CUDATENSOR_HD static Tally of(Value<T> item, Value<T> origin) {
    using Factor = OrDouble<T, BySize<T, uint32_t, uint32_t, uint64_t, double>>;
    const auto factor = static_cast<Factor>(item);  // If negative it wraps, and its square back.
    const double deviation = difference(item, origin);
    return {item, factor * factor, deviation, deviation * deviation};
  }

  CUDATENSOR_HD void operator+=(const Tally& other) {
    sum += other.sum;
    squares += other.squares;
    deviations += other.deviations;
    squared_deviations += other.squared_deviations;
  }
};

/// For integers of up to 32 bits, nothing is rounded before the end.
template <class T>
struct ExactMoments {
  using Squares = BySize<T, uint64_t, uint64_t, __uint128_t, void>;

  int64_t count;
  int64_t sum;
  Squares squares;

  CUDATENSOR_HD static ExactMoments of(const Tally<T>& run, Count count, Value<T> /*origin*/) {
    return {count.items, run.sum, run.squares};
  }

  CUDATENSOR_HD void merge(const ExactMoments& other) {
    count += other.count;
    sum += other.sum;
    squares += other.squares;
  }

  /// From the deviations about the integer nearest to the mean, which the sums give exactly.
  CUDATENSOR_HD double variance(Count all) const {
    const int64_t origin = llrint(static_cast<double>(sum) * all.reciprocal);
    const int64_t deviations = sum - origin * count;
    const Squares squared_deviations =
        squares - static_cast<Squares>(origin) * (static_cast<Squares>(sum) + deviations);
    const double offset = static_cast<double>(deviations) * all.reciprocal;
    return static_cast<double>(squared_deviations) * all.reciprocal - offset * offset;
  }
};

/// For the other types, the pairwise update of Chan, Golub and LeVeque. The mean is kept as
/// origin + offset, since one double is too coarse for items that differ only in their last bits.
template <class T>
struct CentredMoments {
  int64_t count;
  typename Tally<T>::Sum sum;
  double squares;
  Value<T> origin;
  double offset;
  double scatter;  ///< The sum of squared deviations from the mean.

  CUDATENSOR_HD static CentredMoments of(Tally<T> run, Count count, Value<T> origin) {
    // Where items lie close enough to cancel, a double holds a run's sum of 32-bit floats exactly,
    // and its sum of squares of 16-bit ones. Deviations then follow, at no cost for each item.
    if constexpr (sizeof(T) <= 4) {
      run.deviations = run.sum - static_cast<double>(count.items) * origin;
    }
    if constexpr (sizeof(T) <= 2) {
      run.squared_deviations = run.squares - origin * (run.sum + run.deviations);
    }
    const double offset = run.deviations * count.reciprocal;
    const double scatter = run.squared_deviations - run.deviations * offset;
    return {count.items, run.sum, run.squares, origin, offset, scatter};
  }

  CUDATENSOR_HD void merge(const CentredMoments& other) {
    if (other.count == 0) return;
    if (count == 0) origin = other.origin;
    const double share =
        static_cast<double>(other.count) / static_cast<double>(count + other.count);
    const double gap = difference(other.origin, origin) + (other.offset - offset);
    offset += gap * share;
    scatter += other.scatter + gap * share * static_cast<double>(count) * gap;
    count += other.count;
    sum += other.sum;
    squares += other.squares;
  }

  /// Of finite items, whose scatter is not finite only if it overflowed.
  CUDATENSOR_HD double variance(Count all) const {
    return std::isfinite(scatter) ? fmax(scatter, 0.0) * all.reciprocal : HUGE_VAL;
  }
};

/// All zeros stand for no items.
template <class T>
using Moments = std::conditional_t<kIsExact<T>, ExactMoments<T>, CentredMoments<T>>;

}  // namespace cudatensor::reduce
