// The nine statistics on the CPU. Highway compiles the inner loop for each instruction set.
#include <algorithm>
#include <limits>

#include "kernels/reduce/cpu_pieces.hpp"
#include "kernels/reduce/summary.hpp"
#include "tensor/allocation.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/reduce/cpu.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace cudatensor::reduce::HWY_NAMESPACE {
namespace {

static_assert(kLongestRun <= kMaxRun);

/// Of `count` adjacent items, the first of which has the index `start`.
template <class T>
HWY_INLINE Summary<T> summarise_run(const T* items, int count, int64_t start) {
  const Value<T> origin = items[0];  // NOLINT(bugprone-signed-char-misuse): int8 is a number.
  // Only plain variables vectorise as reductions.
  typename Tally<T>::Sum sum = 0;
  typename Tally<T>::Squares squares = 0;
  double deviations = 0;
  double squared_deviations = 0;
  Value<T> least = origin;
  Value<T> greatest = origin;
#pragma omp simd reduction(+ : sum, squares, deviations, squared_deviations) \
    reduction(min : least) reduction(max : greatest)
  for (int i = 0; i < count; ++i) {
    const Value<T> item = items[i];  // NOLINT(bugprone-signed-char-misuse)
    const Tally<T> terms = Tally<T>::of(item, origin);
    sum += terms.sum;
    squares += terms.squares;
    // Only those that Moments<T> reads.
    if constexpr (!kIsExact<T> && sizeof(T) == 8) deviations += terms.deviations;
    if constexpr (!kIsExact<T> && sizeof(T) >= 4) squared_deviations += terms.squared_deviations;
    least = item < least ? item : least;
    greatest = item > greatest ? item : greatest;
  }
  if constexpr (!std::is_integral_v<T>) {
    // Clang starts these reductions from the finite limits, which a run of infinities leaves there.
    using Limits = std::numeric_limits<Value<T>>;
    const auto lacks = [&](Value<T> limit) {
      return std::none_of(items, items + count, [&](Value<T> item) { return item == limit; });
    };
    if (least == Limits::max() && lacks(least)) least = Limits::infinity();
    if (greatest == Limits::lowest() && lacks(greatest)) greatest = -Limits::infinity();
    // Comparisons pass over a NaN, and nothing else makes a sum of squares one.
    if (is_nan(squares)) least = greatest = std::numeric_limits<Value<T>>::quiet_NaN();
  }
  return {Moments<T>::of({sum, squares, deviations, squared_deviations}, count, origin),
          {least, start},
          {greatest, start}};
}

// A core's own prefetcher stops at the end of each page, and the run would wait there.
template <class T>
HWY_INLINE void prefetch_after(const T* run, int count) {
  constexpr size_t kPage = 4096;
  constexpr size_t kCacheLine = 64;
  const char* ahead = reinterpret_cast<const char*>(run) + kPage;
  for (size_t at = 0; at < count * sizeof(T); at += kCacheLine) hwy::Prefetch(ahead + at);
}

template <class T>
Summary<T> summarise(const Planes& planes, uint32_t plane, const Region& region) {
  // Only a sum of doubles rounds at every step, and its error grows with the run.
  constexpr int kRun = std::is_same_v<T, double> ? kLongestRun / 4 : kLongestRun;
  const T* const start = planes.start<T>(plane);
  Summary<T> summary = Summary<T>::none();
  T buffer[kRun];
  const int64_t right = region.x + region.width;
  for (int64_t y = region.y; y < region.y + region.height; ++y) {
    for (int64_t x = region.x; x < right; x += kRun) {
      const int count = static_cast<int>(std::min<int64_t>(kRun, right - x));
      const T* first = start + y * planes.row_stride + x * planes.column_stride;
      prefetch_after(first, count);
      const T* items = adjacent(first, count, planes.column_stride, buffer);
      summary.merge(summarise_run(items, count, y * planes.width + x));
    }
  }
  return summary;
}

template <class T>
void reduce_planes(const Input& input, const Outputs& outputs, const Stream& stream) {
  const Planes& planes = input.planes;
  const Pieces pieces(input);
  const int64_t per_plane = pieces.per_plane();
  const Allocation scratch =
      per_plane > 1 ? stream.scratch(pieces.count() * sizeof(Summary<T>)) : Allocation();
  auto* const partials = static_cast<Summary<T>*>(scratch.data());

#pragma omp parallel for schedule(guided) if (pieces.are_worth_threads())
  for (int64_t i = 0; i < pieces.count(); ++i) {
    const Piece piece = pieces[i];
    const auto summary = summarise<T>(planes, piece.plane, piece.region);
    if (per_plane == 1) {
      write_results(summary, planes, piece.plane, outputs);
    } else {
      partials[piece.place] = summary;
    }
  }
  if (per_plane == 1) return;

  for (int64_t plane = 0; plane < planes.count(); ++plane) {
    Summary<T> summary = Summary<T>::none();
    for (int64_t i = 0; i < per_plane; ++i) summary.merge(partials[plane * per_plane + i]);
    write_results(summary, planes, plane, outputs);
  }
}

}  // namespace

void run_statistics(const Input& input, const Outputs& outputs, const Stream& stream) {
  visit_dtype(input.dtype,
              [&](auto item) { reduce_planes<decltype(item)>(input, outputs, stream); });
}

}  // namespace cudatensor::reduce::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cudatensor::reduce {

HWY_EXPORT(run_statistics);

void run_on_cpu(const Input& input, const Outputs& outputs, const Stream& stream) {
  HWY_DYNAMIC_DISPATCH(run_statistics)(input, outputs, stream);
}

}  // namespace cudatensor::reduce
#endif
