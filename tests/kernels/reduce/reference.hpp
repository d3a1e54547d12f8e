// The nine statistics, computed naively. A long double holds any item of any type exactly.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "kernels/reduce/coverage.hpp"
#include "tensor/any_tensor.hpp"

namespace cudatensor::test {

using Number = long double;

struct Nine {
  int64_t count = 0;
  double sum = 0;
  double sumsq = 0;
  double mean = 0;
  double std = 0;
  Number min = 0;
  Number max = 0;
  int64_t argmin = -1;
  int64_t argmax = -1;
};

std::vector<Coverage> covering(const std::vector<Rect>& content);
bool is_covered(const Coverage& coverage, int64_t x, int64_t y);

/// Of views on the host, as statistics() and image_statistics() define them.
std::vector<Nine> reference(const AnyConstTensor& input, int axis);
std::vector<Nine> reference(const AnyConstTensor& images, const std::vector<Rect>& content);
std::vector<Nine> reference(const AnyConstTensor& images, const std::vector<Coverage>& coverage);

/// The first result that differs by more than float64's rounding explains; empty if none does.
std::string mismatch(const std::vector<Nine>& found, const std::vector<Nine>& expected,
                     DType dtype);

/// The item `offset` items after `data`.
Number read_item(const void* data, DType dtype, int64_t offset);

}  // namespace cudatensor::test
