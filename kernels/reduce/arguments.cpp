#include "kernels/reduce/arguments.hpp"

#include <algorithm>
#include <array>

#include "kernels/reduce/moments.hpp"

namespace cudatensor::reduce {
namespace {

struct Axis {
  int64_t size = 1;
  int64_t stride = 1;
};

/// The axes from `first` up to `last` as two, the outer one first.
std::array<Axis, 2> collapse(const Operation& operation, const AnyConstTensor& input, int first,
                             int last) {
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
      operation.require(inner == 1, "axes ", first, " to ", last - 1, " of the shape ",
                        input.shape(), " with the strides ", input.strides(),
                        " do not collapse into two; copy the tensor first");
      axes[--inner] = next;
    }
  }
  return axes;
}

int64_t area(const Rect& rect) { return rect.empty() ? 0 : int64_t{rect.width} * rect.height; }

}  // namespace

Input Operation::tensor(const AnyConstTensor& tensor, int axis) const {
  require(0 <= axis && axis <= tensor.rank(), "the axis is ", axis, ", and must be from 0 to ",
          tensor.rank(), " for the shape ", tensor.shape());
  const auto [images, channels] = collapse(*this, tensor, 0, axis);
  const auto [rows, columns] = collapse(*this, tensor, axis, tensor.rank());
  Input input{tensor.dtype(),
              {tensor.data(), images.size, channels.size, rows.size, columns.size, images.stride,
               channels.stride, rows.stride, columns.stride}};
  input.most_items = rows.size * columns.size;
  check_limits(input, input.most_items);
  return input;
}

Input Operation::images(const AnyConstTensor& images, const std::vector<Coverage>& coverage,
                        Coverage (Coverage::*part)() const) const {
  require(images.rank() == 4, "images must be [N,C,H,W], and are ", images.shape());
  Input input{images.dtype(),
              {images.data(), images.size(0), images.size(1), images.size(2), images.size(3),
               images.stride(0), images.stride(1), images.stride(2), images.stride(3)}};
  const Planes& planes = input.planes;
  require(static_cast<int64_t>(coverage.size()) == planes.images, "there are ", coverage.size(),
          " rectangles for ", planes.images, " images");

  std::vector<std::vector<Rect>> patches;
  patches.reserve(coverage.size());
  for (const Coverage& covered : coverage) {
    const Rect& rect = covered.content;
    require(rect.empty() || (rect.x >= 0 && rect.y >= 0 && rect.width <= planes.width - rect.x &&
                             rect.height <= planes.height - rect.y),
            "the content ", rect, " does not fit an image of ", planes.width, 'x', planes.height);
    require(covered.holes.size() <= kMaxHoles, covered.holes.size(),
            " holes in one image are over the limit of ", kMaxHoles);
    check_limits(input, area(rect));
    patches.push_back(part != nullptr ? (covered.*part)().patches() : covered.patches());
    input.patches = std::max<int64_t>(input.patches, patches.back().size());
  }
  for (std::vector<Rect>& own : patches) {
    own.resize(input.patches);
    input.rects.insert(input.rects.end(), own.begin(), own.end());
  }
  for (const Rect& rect : input.rects) input.most_items = std::max(input.most_items, area(rect));
  return input;
}

void Operation::check_one_for_each_channel(const char* what, size_t count,
                                           const Input& input) const {
  const int64_t channels = input.planes.channels;
  require(channels <= kMaxChannels, channels, " channels are over the limit of ", kMaxChannels);
  require(static_cast<int64_t>(count) == channels, "there are ", count, ' ', what, " for ",
          channels, " channels");
}

void* Operation::result(const char* name, const AnyTensor& result, DType dtype,
                        const Shape& shape) const {
  require(result.dtype() == dtype && result.shape() == shape, name, " must be ", dtype, shape,
          ", and is ", result.dtype(), result.shape());
  require(result.is_contiguous(), name, " must be contiguous, and has strides ", result.strides());
  require(result.data() != nullptr || shape.count() == 0, name, " has no memory");
  return result.data();
}

void Operation::check_limits(const Input& input, int64_t items) const {
  require(items <= kMaxPlaneBytes / size_of(input.dtype), items, " items of ", input.dtype,
          " for one result are over the limit of ", kMaxPlaneBytes >> 30, " GiB");
  require(input.planes.count() <= kMaxPlanes, input.planes.count(),
          " results are over the limit of ", kMaxPlanes);
}

}  // namespace cudatensor::reduce
