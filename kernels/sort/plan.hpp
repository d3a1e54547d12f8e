// A call to argsort as both backends see it: so many rows of one length, wherever they lie.
#pragma once

#include <cstdint>

#include "kernels/sort/keys.hpp"
#include "kernels/sort/sort.hpp"

namespace cudatensor::sorting {

/// In items. Rows are numbered over two axes, such as those before and after the sorted one.
struct Strides {
  int64_t outer = 0;
  int64_t inner = 0;
  int32_t item = 1;  ///< Narrow, which makes an item's address much cheaper on a GPU.
};

/// A row's place on those two axes.
struct RowPosition {
  uint32_t outer;
  uint32_t inner;

  CUDATENSOR_HD int64_t offset(const Strides& strides) const {
    return outer * strides.outer + inner * strides.inner;
  }
};

/// Of the item at `index` in a row.
CUDATENSOR_HD int64_t item_offset(uint32_t index, int32_t step) {
#ifdef __CUDA_ARCH__
  // Left alone, nvcc widens the step once and then pays three multiplications for each item.
  int64_t offset;
  asm("mul.wide.s32 %0, %1, %2;" : "=l"(offset) : "r"(index), "r"(step));
  return offset;
#else
  return int64_t{index} * step;
#endif
}

struct Layout {
  uint32_t rows = 0;
  uint32_t inner_rows = 1;
  uint32_t length = 0;
  uint32_t k = 0;
  Strides input;
  Strides values;
  Strides indices;

  CUDATENSOR_HD RowPosition locate(uint32_t row) const {
    if (inner_rows == 1) return {row, 0};
    return {row / inner_rows, row % inner_rows};
  }
};

struct Plan {
  Layout layout;
  DType dtype;
  SortOptions options;
  const void* input;
  void* values;
  int32_t* indices;
};

/// Checks the arguments. If there is nothing to write, the plan has no rows.
Plan make_plan(const AnyConstTensor& input, const AnyTensor& values, const AnyTensor& indices,
               const SortOptions& options);

/// One row of a Job: where entries come from, and where the sorted ones go.
template <class Bits>
struct Row {
  KeyCodec<Bits> codec;
  const Bits* input;
  Bits* values;
  int32_t* indices;
  int32_t input_step;
  int32_t value_step;
  int32_t index_step;

  CUDATENSOR_HD Bits item(uint32_t index) const { return input[item_offset(index, input_step)]; }

  CUDATENSOR_HD Entry<Bits> entry(uint32_t index) const {
    return make_entry(codec.encode(item(index)), index);
  }

  CUDATENSOR_HD void write(uint32_t place, Entry<Bits> entry) const {
    const auto index = static_cast<uint32_t>(entry);
    const auto key = static_cast<Bits>(entry >> kIndexBits);
    indices[item_offset(place, index_step)] = static_cast<int32_t>(index);
    if (values == nullptr) return;
    values[item_offset(place, value_step)] =
        codec.can_decode(key) ? codec.decode(key) : item(index);
  }
};

/// The sorting in a Plan, for items of one width. Kernels take it by value.
template <class Bits>
struct Job : Layout {
  KeyCodec<Bits> codec;
  const Bits* input_data;
  Bits* value_data;  ///< Null if only the indices are wanted.
  int32_t* index_data;
  bool is_inner = false;  ///< A step of another job, so that a kernel of ours comes before it.

  CUDATENSOR_HD Row<Bits> row(uint32_t number) const {
    const RowPosition position = locate(number);
    return {codec,
            input_data + position.offset(input),
            value_data != nullptr ? value_data + position.offset(values) : nullptr,
            index_data + position.offset(indices),
            input.item,
            values.item,
            indices.item};
  }
};

template <class Bits>
Job<Bits> make_job(const Plan& plan) {
  return {plan.layout, make_codec<Bits>(plan.dtype, plan.options),
          static_cast<const Bits*>(plan.input),
          plan.options.softmax ? nullptr : static_cast<Bits*>(plan.values), plan.indices};
}

void run_on_cpu(const Plan& plan, const Stream& stream);
void run_on_cuda(const Plan& plan, const Stream& stream);

}  // namespace cudatensor::sorting
