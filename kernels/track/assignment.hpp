#pragma once

#include <vector>

#include "tensor/tensor.hpp"

namespace cudatensor {

/// Pairs rows with columns so that the sum of their gains is greatest. Returns each row's column,
/// or -1. The gains are finite and on the host, and a pair whose gain is not above 0 is never made.
std::vector<int> best_pairs(Tensor<const float, 2> gains);

}  // namespace cudatensor
