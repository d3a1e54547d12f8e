#include "kernels/sort/plan.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace cudatensor::sorting {
namespace {

constexpr int64_t kLimit = INT32_MAX;

void check_types(DType input, DType values, DType indices, bool softmax) {
  const DType wanted = softmax ? DType::float32 : input;
  require(values == wanted, "argsort: the values must be ", wanted,
          softmax ? " with softmax" : " like the input", ", and are ", values);
  require(indices == DType::int32, "argsort: the indices must be int32, and are ", indices);
}

void check_shapes(const Shape& input, const Shape& values, const Shape& indices, int axis) {
  require(values == indices, "argsort: the values ", values, " and the indices ", indices,
          " must have one shape");
  Shape allowed = input;
  allowed[axis] = std::min(input[axis], values[axis]);
  require(values == allowed, "argsort: the outputs ", values, " must have the input's shape ",
          input, ", or be shorter along axis ", axis);
  require(input[axis] <= kLimit, "argsort: a row of ", input[axis], " items is past the limit of ",
          kLimit);
}

// Numbers the rows, by joining the other axes wherever all three tensors step evenly across them.
Layout lay_out(const AnyConstTensor& input, const AnyTensor& values, const AnyTensor& indices,
               int axis) {
  Layout layout;
  const std::pair<AnyConstTensor, Strides&> tensors[] = {
      {input, layout.input}, {values, layout.values}, {indices, layout.indices}};
  for (const auto& [tensor, strides] : tensors) {
    require(std::abs(tensor.stride(axis)) <= kLimit, "argsort: the stride ", tensor.stride(axis),
            " of the sorted axis is past the limit of ", kLimit);
    strides.item = tensor.stride(axis);
  }

  Shape sizes;
  int previous = 0;
  for (int other = 0; other < input.rank(); ++other) {
    const int64_t size = input.size(other);
    if (other == axis || size == 1) continue;
    const auto steps_evenly = [&](const auto& pair) {
      return pair.first.stride(previous) == size * pair.first.stride(other);
    };
    if (sizes.rank() == 0 || !std::all_of(std::begin(tensors), std::end(tensors), steps_evenly)) {
      sizes.push_back(1);
    }
    sizes[sizes.rank() - 1] *= size;
    for (const auto& [tensor, strides] : tensors) {
      (sizes.rank() == 1 ? strides.outer : strides.inner) = tensor.stride(other);
    }
    previous = other;
  }
  require(sizes.rank() <= 2, "argsort: with the strides ", input.strides(), ", ", values.strides(),
          " and ", indices.strides(), ", the other axes of ", input.shape(),
          " do not join into two; copy the views to dense tensors first");
  require(sizes.count() <= kLimit, "argsort: ", sizes.count(), " rows are past the limit of ",
          kLimit);

  layout.rows = sizes.count();
  layout.inner_rows = sizes.rank() == 2 ? sizes[1] : 1;
  layout.length = input.size(axis);
  layout.k = values.size(axis);
  return layout;
}

}  // namespace

Plan make_plan(const AnyConstTensor& input, const AnyTensor& values, const AnyTensor& indices,
               const SortOptions& options) {
  const int axis = options.axis < 0 ? options.axis + input.rank() : options.axis;
  require(axis >= 0 && axis < input.rank(), "argsort: the shape ", input.shape(), " has no axis ",
          options.axis);
  check_types(input.dtype(), values.dtype(), indices.dtype(), options.softmax);
  check_shapes(input.shape(), values.shape(), indices.shape(), axis);

  const Layout layout = values.count() > 0 ? lay_out(input, values, indices, axis) : Layout{};
  return {layout,       input.dtype(), options,
          input.data(), values.data(), static_cast<int32_t*>(indices.data())};
}

}  // namespace cudatensor::sorting
