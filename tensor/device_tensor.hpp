#pragma once

#include <utility>

#include "tensor/allocation.hpp"
#include "tensor/shape.hpp"
#include "tensor/tensor.hpp"

namespace cudatensor {

/// A dense, uninitialised tensor in an Allocation. Move-only: a copy is made with copy(), which
/// names its stream.
template <class T, int N>
class DeviceTensor {
 public:
  DeviceTensor() = default;

  DeviceTensor(const Extents<N>& sizes, const Stream& stream,
               MemorySpace space = MemorySpace::device)
      : DeviceTensor(sizes, Allocation(bytes_for(sizes), stream, space)) {}

  DeviceTensor(const Extents<N>& sizes, Allocation memory)
      : sizes_(sizes), memory_(std::move(memory)) {
    require(memory_.size() >= bytes_for(sizes), "DeviceTensor: ", bytes_for(sizes),
            " bytes are needed, and the allocation has ", memory_.size());
  }

  /// A tensor in someone else's memory; see Allocation::borrow().
  static DeviceTensor borrow(T* data, const Extents<N>& sizes, const Stream& stream,
                             const std::shared_ptr<void>& owner = nullptr) {
    return {sizes, Allocation::borrow(data, bytes_for(sizes), stream, owner)};
  }

  static size_t bytes_for(const Extents<N>& sizes) {
    return Shape(sizes.values, sizes.values + N).count() * sizeof(T);
  }

  Tensor<T, N> view() { return {data(), sizes()}; }
  Tensor<const T, N> view() const { return {data(), sizes()}; }

  T* data() { return static_cast<T*>(memory_.data()); }
  const T* data() const { return static_cast<const T*>(memory_.data()); }
  Extents<N> sizes() const { return memory_ ? sizes_ : Extents<N>{}; }
  int64_t size(int axis) const { return sizes()[axis]; }
  int64_t count() const { return view().count(); }
  const Stream& stream() const { return memory_.stream(); }

  /// For work on another stream: the memory is neither reused nor freed before `event`.
  void keep_until(const Event& event) { memory_.keep_until(event); }

 private:
  Extents<N> sizes_{};
  Allocation memory_;
};

}  // namespace cudatensor
