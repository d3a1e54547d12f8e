// Threads share out pieces whose size is fixed, and their summaries merge in order, so the number
// of threads changes no bit. Highway compiles the inner loop for each instruction set.
#include <algorithm>
#include <limits>

#include "kernels/reduce/plan.hpp"
#include "kernels/reduce/summary.hpp"
#include "tensor/allocation.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/reduce/cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace cudatensor::reduce::HWY_NAMESPACE {
namespace {

constexpr int kLongestRun = 1024;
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
    // Comparisons pass over a NaN, and nothing else makes a sum of squares one.
    if (is_nan(squares)) least = greatest = std::numeric_limits<Value<T>>::quiet_NaN();
  }
  return {Moments<T>::of({sum, squares, deviations, squared_deviations}, count, origin),
          {least, start},
          {greatest, start}};
}

/// The items side by side: where they are, or else in `buffer`.
template <class T>
HWY_INLINE const T* adjacent(const T* items, int count, int64_t stride, T* HWY_RESTRICT buffer) {
  if (stride == 1) return items;
  if (stride == kRgb) {  // A constant stride vectorises.
    for (int i = 0; i < count; ++i) buffer[i] = items[i * kRgb];
  } else {
    for (int i = 0; i < count; ++i) buffer[i] = items[i * stride];
  }
  return buffer;
}

/// One of `pieces` parts that tile a region: whole rows, or a span of one row. It may be empty.
Region piece_of(const Region& all, int64_t piece, int64_t pieces) {
  if (pieces == 1 || all.height == 0) return all;
  if (all.height >= pieces) {
    const int64_t top = all.height * piece / pieces;
    return {all.x, all.y + top, all.width, all.height * (piece + 1) / pieces - top};
  }
  const int64_t spans = pieces / all.height;
  const int64_t span = round_up<int64_t>(divide_up(all.width, spans), kLongestRun);
  const int64_t row = piece / spans;
  const int64_t left = piece % spans * span;
  if (row >= all.height || left >= all.width) return {};
  return {all.x + left, all.y + row, std::min(span, all.width - left), 1};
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
      const T* items = adjacent(first, count, planes.column_stride, buffer);
      summary.merge(summarise_run(items, count, y * planes.width + x));
    }
  }
  return summary;
}

template <class T>
void reduce_planes(const Plan& plan, const Stream& stream) {
  constexpr int64_t kPieceItems = 1 << 16;
  constexpr int64_t kItemsWorthThreads = 1 << 17;
  const Planes& planes = plan.planes;
  const int64_t pieces = std::max<int64_t>(divide_up(plan.most_items, kPieceItems), 1);
  const int64_t tasks = planes.count() * pieces;
  const Allocation scratch = pieces > 1 ? stream.scratch(tasks * sizeof(Summary<T>)) : Allocation();
  auto* const partials = static_cast<Summary<T>*>(scratch.data());

  // Channels are innermost, so that interleaved ones meet in the cache.
#pragma omp parallel for collapse(3) \
    schedule(guided) if (tasks > 1 && planes.count() * plan.most_items >= kItemsWorthThreads)
  for (int64_t image = 0; image < planes.images; ++image) {
    for (int64_t piece = 0; piece < pieces; ++piece) {
      for (int64_t channel = 0; channel < planes.channels; ++channel) {
        const Region region = plan.content ? planes.region(plan.content[image]) : planes.region();
        const int64_t plane = image * planes.channels + channel;
        const auto summary = summarise<T>(planes, plane, piece_of(region, piece, pieces));
        if (pieces == 1) {
          write_results(summary, planes, plane, plan.outputs);
        } else {
          partials[plane * pieces + piece] = summary;
        }
      }
    }
  }
  if (pieces == 1) return;

  for (int64_t plane = 0; plane < planes.count(); ++plane) {
    Summary<T> summary = Summary<T>::none();
    for (int64_t piece = 0; piece < pieces; ++piece)
      summary.merge(partials[plane * pieces + piece]);
    write_results(summary, planes, plane, plan.outputs);
  }
}

}  // namespace

void run_plan(const Plan& plan, const Stream& stream) {
  visit_dtype(plan.dtype, [&](auto item) { reduce_planes<decltype(item)>(plan, stream); });
}

}  // namespace cudatensor::reduce::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cudatensor::reduce {

HWY_EXPORT(run_plan);

void run_on_cpu(const Plan& plan, const Stream& stream) {
  HWY_DYNAMIC_DISPATCH(run_plan)(plan, stream);
}

}  // namespace cudatensor::reduce
#endif
