// Sharpness and motion on the CPU. Highway compiles the inner loops for each instruction set.
#include <algorithm>
#include <numeric>
#include <utility>

#include "kernels/reduce/cpu_pieces.hpp"
#include "kernels/reduce/measures_plan.hpp"
#include "tensor/allocation.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/reduce/measures_cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace cudatensor::reduce::HWY_NAMESPACE {
namespace {

static_assert(kLongestRun <= 1024, "a run's sum of squares must not wrap");

/// A run and the pixel on either side of it, widened once for the three rows that need them.
template <class T>
struct Line {
  HWY_INLINE void load(const T* first, int count, int64_t stride) {
    T buffer[kLongestRun + 2];
    const T* items = adjacent(first - stride, count + 2, stride, buffer);
#pragma omp simd
    for (int i = 0; i < count + 2; ++i) pixels[i] = items[i];
  }

  Wide<T> pixels[kLongestRun + 2];
};

template <class T>
HWY_INLINE Totals laplacian_of_run(const Wide<T>* above, const Wide<T>* row, const Wide<T>* below,
                                   int count, Wide<T> origin) {
  Wide<T> sum = 0;
  typename Laplacian<T>::Square squares = 0;
#pragma omp simd reduction(+ : sum, squares)
  for (int i = 1; i <= count; ++i) {
    const Wide<T> deviation =
        Laplacian<T>::of(row[i], row[i - 1], row[i + 1], above[i], below[i]) - origin;
    sum += deviation;
    squares += Laplacian<T>::square(deviation);
  }
  return {static_cast<double>(sum), static_cast<double>(squares), count};
}

template <class T>
Totals measure(const Input& input, const SharpnessTask& /*task*/, const Piece& piece) {
  const Planes& planes = input.planes;
  const Region& region = piece.region;
  const Rect& first_patch = input.rects[planes.image_of(piece.plane) * input.patches];
  const Wide<T> origin = Laplacian<T>::origin(planes, piece.plane, first_patch);
  Totals totals{};
  Line<T> lines[3];
  for (int64_t x = 0; x < region.width; x += kLongestRun) {
    const int count = static_cast<int>(std::min<int64_t>(kLongestRun, region.width - x));
    const T* const top = planes.start<T>(piece.plane) + (region.y - 1) * planes.row_stride +
                         (region.x + x) * planes.column_stride;
    for (int64_t y = 0; y < region.height + 2; ++y) {
      lines[y % 3].load(top + y * planes.row_stride, count, planes.column_stride);
      if (y < 2) continue;
      totals = totals + laplacian_of_run<T>(lines[(y - 2) % 3].pixels, lines[(y - 1) % 3].pixels,
                                            lines[y % 3].pixels, count, origin);
    }
  }
  return totals;
}

template <class T>
HWY_INLINE Totals change_of_run(const T* now, const T* before, int count, Wide<T> limit) {
  Wide<T> sum = 0;
  Wide<T> changed = 0;
#pragma omp simd reduction(+ : sum, changed)
  for (int i = 0; i < count; ++i) {
    const Wide<T> distance = Change<T>::distance(now[i], before[i]);
    sum += distance;
    changed += distance > limit ? 1 : 0;
  }
  return {static_cast<double>(sum), static_cast<double>(changed), count};
}

/// Copies a run. The first of interleaved channels takes the others with it.
template <class T>
HWY_INLINE void copy_run(const Planes& planes, uint32_t channel, const T* from, int count, T* to) {
  const int64_t stride = planes.column_stride;
  if (stride == 1 || planes.is_interleaved_rgb()) {
    if (stride == 1 || channel == 0) std::copy_n(from, count * stride, to);
  } else {
    for (int i = 0; i < count; ++i) to[i * stride] = from[i * stride];
  }
}

template <class T>
Totals measure(const Input& input, const MotionTask& task, const Piece& piece) {
  const Planes& planes = input.planes;
  const MotionLink& link = task.links[planes.image_of(piece.plane)];
  const uint32_t channel = planes.channel_of(piece.plane);
  const Wide<T> limit = Change<T>::limit(task.thresholds[channel]);
  Totals totals{};
  T buffers[2][kLongestRun];
  for (const Stretch run : Stretches(planes, piece.region)) {
    const T* now = planes.start<T>(piece.plane) + run.offset;
    const int64_t in_image = channel * planes.channel_stride + run.offset;
    if (link.copy != nullptr)
      copy_run(planes, channel, now, run.count, static_cast<T*>(link.copy) + in_image);
    if (link.previous == nullptr) continue;
    const T* before = static_cast<const T*>(link.previous) + in_image;
    totals = totals + change_of_run(adjacent(now, run.count, planes.column_stride, buffers[0]),
                                    adjacent(before, run.count, planes.column_stride, buffers[1]),
                                    run.count, limit);
  }
  return totals;
}

template <class T, class Task, class Outputs>
void measure_planes(const Input& input, const Task& task, const Outputs& outputs,
                    const Stream& stream) {
  const Pieces pieces(input);
  const Allocation scratch = stream.scratch(pieces.count() * sizeof(Totals));
  auto* const partials = static_cast<Totals*>(scratch.data());
#pragma omp parallel for schedule(guided) if (pieces.are_worth_threads())
  for (int64_t i = 0; i < pieces.count(); ++i) {
    const Piece piece = pieces[i];
    partials[piece.place] = measure<T>(input, task, piece);
  }
  for (int64_t plane = 0; plane < input.planes.count(); ++plane) {
    const Totals* own = partials + plane * pieces.per_plane();
    outputs.finish(plane, std::accumulate(own, own + pieces.per_plane(), Totals{}));
  }
}

}  // namespace

void run_sharpness(const Input& input, const SharpnessTask& task, const Stream& stream) {
  visit_image_dtype(input.dtype,
                    [&](auto item) { measure_planes<decltype(item)>(input, task, task, stream); });
}

void run_motion(const Input& input, const MotionTask& task, const Stream& stream) {
  visit_image_dtype(input.dtype, [&](auto item) {
    measure_planes<decltype(item)>(input, task, task.outputs, stream);
  });
}

}  // namespace cudatensor::reduce::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cudatensor::reduce {

HWY_EXPORT(run_sharpness);
HWY_EXPORT(run_motion);

void run_on_cpu(const Input& input, const SharpnessTask& task, const Stream& stream) {
  HWY_DYNAMIC_DISPATCH(run_sharpness)(input, task, stream);
}

void run_on_cpu(const Input& input, const MotionTask& task, const Stream& stream) {
  HWY_DYNAMIC_DISPATCH(run_motion)(input, task, stream);
}

}  // namespace cudatensor::reduce
#endif
