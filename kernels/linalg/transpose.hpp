#pragma once

#include "tensor/any_tensor.hpp"
#include "tensor/stream.hpp"

namespace cudatensor::linalg {

/// The arguments are checked, and not empty.
void transpose_on_cuda(const AnyConstTensor& from, const AnyTensor& to, const Stream& stream);

}  // namespace cudatensor::linalg
