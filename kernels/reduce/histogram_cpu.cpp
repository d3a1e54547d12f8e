// A thread counts a piece by itself, then adds that to the result: integers, so in any order.
#include <omp.h>

#include <algorithm>

#include "kernels/reduce/cpu_pieces.hpp"
#include "kernels/reduce/histogram_plan.hpp"
#include "tensor/allocation.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/reduce/histogram_cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace cudatensor::reduce::HWY_NAMESPACE {
namespace {

/// Adjacent items often share a counter. With a copy for each, one does not wait for the other.
constexpr int kCopies = 4;

template <class Index>
HWY_INLINE void increment(const Index* indices, int count, uint32_t* HWY_RESTRICT counters) {
  int i = 0;
  for (; i + kCopies <= count; i += kCopies) {
#pragma GCC unroll 4
    for (int copy = 0; copy < kCopies; ++copy) ++counters[indices[i + copy] * kCopies + copy];
  }
  for (; i < count; ++i) ++counters[indices[i] * kCopies];
}

template <class T>
void count_piece(const Planes& planes, const Piece& piece, const Bins bins, uint32_t* counters) {
  T buffer[kLongestRun];
  for (const Stretch run : Stretches(planes, piece.region)) {
    const T* items = adjacent(planes.start<T>(piece.plane) + run.offset, run.count,
                              planes.column_stride, buffer);
    if constexpr (kCountsLevels<T>) {
      increment(reinterpret_cast<const uint8_t*>(items), run.count, counters);
    } else {
      int indices[kLongestRun];
#pragma omp simd
      for (int i = 0; i < run.count; ++i) indices[i] = bins.of(static_cast<double>(items[i]));
      increment(indices, run.count, counters);
    }
  }
}

template <class T>
void count_planes(const Input& input, const HistogramTask& task, const Stream& stream) {
  const Pieces pieces(input);
  // With one for the items that are in no bin, and no cache line shared between threads.
  const auto room = round_up<size_t>((task.counters<T>() + 1) * kCopies, kAlignment);
  const Allocation scratch = stream.scratch(omp_get_max_threads() * room * sizeof(uint32_t));

#pragma omp parallel for schedule(guided) if (pieces.are_worth_threads())
  for (int64_t i = 0; i < pieces.count(); ++i) {
    const Piece piece = pieces[i];
    if (piece.region.height == 0) continue;
    const uint32_t channel = input.planes.channel_of(piece.plane);
    uint32_t* counters = static_cast<uint32_t*>(scratch.data()) + omp_get_thread_num() * room;
    std::fill_n(counters, room, 0);
    count_piece<T>(input.planes, piece, task.bins[channel], counters);

    int64_t* counts = task.counts + int64_t{piece.plane} * task.bin_count;
    for (int counter = 0; counter < task.counters<T>(); ++counter) {
      int64_t count = 0;
      for (int copy = 0; copy < kCopies; ++copy) count += counters[counter * kCopies + copy];
      if (count == 0) continue;
      const int bin = task.bin_of_counter<T>(counter, channel);
      if (bin == task.bin_count) continue;
#pragma omp atomic
      counts[bin] += count;
    }
  }
}

}  // namespace

void run_histogram(const Input& input, const HistogramTask& task, const Stream& stream) {
  visit_dtype(input.dtype, [&](auto item) { count_planes<decltype(item)>(input, task, stream); });
}

}  // namespace cudatensor::reduce::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cudatensor::reduce {

HWY_EXPORT(run_histogram);

void run_on_cpu(const Input& input, const HistogramTask& task, const Stream& stream) {
  HWY_DYNAMIC_DISPATCH(run_histogram)(input, task, stream);
}

}  // namespace cudatensor::reduce
#endif
