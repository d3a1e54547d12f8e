// The arithmetic of softmax. It is done in float64 and rounded once, so that the backends' own
// orders of summing hardly ever show in the float32 result.
#pragma once

#include <cmath>
#include <limits>

#include "kernels/sort/plan.hpp"

namespace cudatensor::sorting {

/// The sum of exp(x - peak) over some items. A NaN or +inf among them makes it NaN, as in torch.
struct ExpSum {
  double peak = std::numeric_limits<double>::lowest();  ///< Finite, so that -inf adds 0.
  double sum = 0;
};

template <class T>
struct SoftmaxRow {
  CUDATENSOR_HD SoftmaxRow(const Plan& plan, RowPosition position)
      : layout(plan.layout),
        input(static_cast<const T*>(plan.input) + position.offset(layout.input)),
        values(static_cast<float*>(plan.values) + position.offset(layout.values)),
        indices(plan.indices + position.offset(layout.indices)) {}

  CUDATENSOR_HD double item(uint32_t index) const {
    return input[item_offset(index, layout.input.item)];
  }

  /// Over every `step`th item from `begin` up to, and without, `end`.
  CUDATENSOR_HD ExpSum sum(uint32_t begin, uint32_t end, uint32_t step) const {
    ExpSum part;
    for (uint32_t i = begin; i < end; i += step) {
      if (item(i) > part.peak) part.peak = item(i);
    }
    for (uint32_t i = begin; i < end; i += step) part.sum += exp(item(i) - part.peak);
    return part;
  }

  /// Writes the probability of the item that was sorted to `place`.
  CUDATENSOR_HD void write(uint32_t place, const ExpSum& whole) const {
    const int32_t index = indices[item_offset(place, layout.indices.item)];
    const double share = exp(item(index) - whole.peak) / whole.sum;
    values[item_offset(place, layout.values.item)] =
        std::isnan(share) ? std::numeric_limits<float>::quiet_NaN() : static_cast<float>(share);
  }

  const Layout& layout;
  const T* input;
  float* values;
  const int32_t* indices;
};

}  // namespace cudatensor::sorting
