// Copies on a stream. They find their direction themselves; one that touches a GPU's memory needs
// a CUDA stream, and host memory must then stay valid until the stream has done the copy.
#pragma once

#include <cstddef>
#include <vector>

#include "tensor/allocation.hpp"
#include "tensor/any_tensor.hpp"
#include "tensor/stream.hpp"

namespace cudatensor {

void copy_bytes(const void* from, void* to, size_t bytes, const Stream& stream);
void zero_bytes(void* data, size_t bytes, const Stream& stream);

/// The views have one type and shape, and any strides.
void copy(const AnyConstTensor& from, const AnyTensor& to, const Stream& stream);

/// Puts a kernel's table of arguments into the stream's scratch memory without waiting for the
/// stream. `from` may be dropped as soon as the call returns.
Allocation upload_arguments(const void* from, size_t bytes, const Stream& stream);

/// The items in C order. Waits for the stream.
template <class T, int N>
std::vector<std::remove_const_t<T>> to_host(const Tensor<T, N>& from, const Stream& stream) {
  std::vector<std::remove_const_t<T>> items(from.count());
  copy(from, Tensor<std::remove_const_t<T>, N>(items.data(), from.sizes()), stream);
  stream.synchronize();
  return items;
}

}  // namespace cudatensor
