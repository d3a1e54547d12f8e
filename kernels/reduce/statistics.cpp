#include "kernels/reduce/statistics.hpp"

#include <algorithm>
#include <array>

#include "kernels/reduce/moments.hpp"
#include "kernels/reduce/plan.hpp"
#include "tensor/trace.hpp"

namespace cudatensor {
namespace {

struct Axis {
  int64_t size = 1;
  int64_t stride = 1;
};

/// The axes from `first` up to `last` as two, the outer one first.
std::array<Axis, 2> collapse(const AnyConstTensor& input, int first, int last) {
  std::array<Axis, 2> axes;
  if (input.count() == 0) return {Axis{}, Axis{input.shape().axes(first, last).count()}};
  int inner = 1;
  for (int axis = last - 1; axis >= first; --axis) {
    const Axis next{input.size(axis), input.stride(axis)};
    if (next.size == 1) continue;
    if (axes[inner].size == 1) {
      axes[inner] = next;
    } else if (next.stride == axes[inner].size * axes[inner].stride) {
      axes[inner].size *= next.size;
    } else {
      require(inner == 1, "statistics: axes ", first, " to ", last - 1, " of the shape ",
              input.shape(), " with the strides ", input.strides(),
              " do not collapse into two; copy the tensor first");
      axes[--inner] = next;
    }
  }
  return axes;
}

reduce::Outputs checked_outputs(const char* operation, const Statistics& results, DType item,
                                const Shape& shape) {
  const auto checked = [&](const char* name, const AnyTensor& result, DType dtype) {
    require(result.dtype() == dtype && result.shape() == shape, operation, ": ", name, " must be ",
            dtype, shape, ", and is ", result.dtype(), result.shape());
    require(result.is_contiguous(), operation, ": ", name, " must be contiguous, and has strides ",
            result.strides());
    require(result.data() != nullptr || shape.count() == 0, operation, ": ", name,
            " has no memory");
    return result.data();
  };
  return {static_cast<int64_t*>(checked("count", results.count, DType::int64)),
          static_cast<double*>(checked("sum", results.sum, DType::float64)),
          static_cast<double*>(checked("sumsq", results.sumsq, DType::float64)),
          static_cast<double*>(checked("mean", results.mean, DType::float64)),
          static_cast<double*>(checked("std", results.std, DType::float64)),
          checked("min", results.min, item),
          checked("max", results.max, item),
          static_cast<int64_t*>(checked("argmin", results.argmin, DType::int64)),
          static_cast<int64_t*>(checked("argmax", results.argmax, DType::int64))};
}

void run(const char* operation, const reduce::Plan& plan, const Stream& stream) {
  require(plan.most_items <= reduce::kMaxPlaneBytes / size_of(plan.dtype), operation, ": ",
          plan.most_items, " items of ", plan.dtype, " for one result are over the limit of ",
          reduce::kMaxPlaneBytes >> 30, " GiB");
  require(plan.planes.count() <= reduce::kMaxPlanes, operation, ": ", plan.planes.count(),
          " results are over the limit of ", reduce::kMaxPlanes);
  if (plan.planes.count() == 0) return;
  const TraceRange range(operation);
  if constexpr (kWithCuda) {
    if (stream.is_cuda()) return reduce::run_on_cuda(plan, stream);
  }
  reduce::run_on_cpu(plan, stream);
}

}  // namespace

void statistics(const AnyConstTensor& input, int axis, const Statistics& results,
                const Stream& stream) {
  constexpr const char* kOperation = "statistics";
  require(0 <= axis && axis <= input.rank(), kOperation, ": the axis is ", axis,
          ", and must be from 0 to ", input.rank(), " for the shape ", input.shape());
  const auto outputs =
      checked_outputs(kOperation, results, input.dtype(), input.shape().axes(0, axis));
  const auto [images, channels] = collapse(input, 0, axis);
  const auto [rows, columns] = collapse(input, axis, input.rank());
  const reduce::Planes planes{input.data(),    images.size,  channels.size,
                              rows.size,       columns.size, images.stride,
                              channels.stride, rows.stride,  columns.stride};
  run(kOperation, {input.dtype(), planes, nullptr, rows.size * columns.size, outputs}, stream);
}

void image_statistics(const AnyConstTensor& images, const std::vector<Rect>& content,
                      const Statistics& results, const Stream& stream) {
  constexpr const char* kOperation = "image_statistics";
  require(images.rank() == 4, kOperation, ": images must be [N,C,H,W], and are ", images.shape());
  const reduce::Planes planes{images.data(),    images.size(0),   images.size(1),
                              images.size(2),   images.size(3),   images.stride(0),
                              images.stride(1), images.stride(2), images.stride(3)};
  require(static_cast<int64_t>(content.size()) == planes.images, kOperation, ": there are ",
          content.size(), " rectangles for ", planes.images, " images");
  int64_t most_items = 0;
  for (const Rect& rect : content) {
    if (rect.empty()) continue;
    require(rect.x >= 0 && rect.y >= 0 && rect.width <= planes.width - rect.x &&
                rect.height <= planes.height - rect.y,
            kOperation, ": the content ", rect, " does not fit an image of ", planes.width, 'x',
            planes.height);
    most_items = std::max(most_items, int64_t{rect.width} * rect.height);
  }
  const auto outputs =
      checked_outputs(kOperation, results, images.dtype(), images.shape().axes(0, 2));
  run(kOperation, {images.dtype(), planes, content.data(), most_items, outputs}, stream);
}

}  // namespace cudatensor
