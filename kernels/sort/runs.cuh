#pragma once

#include "kernels/sort/choice.hpp"
#include "tensor/allocation.hpp"

namespace cudatensor::sorting {

/// For each row, kRuns sorted runs of entries that are filled up with padding. A kernel that makes
/// them has a block for each: rows along grid x, and their runs along y.
template <class Bits>
struct Runs {
  Entry<Bits>* entries = nullptr;
  uint32_t length = 0;

  /// Hold `memory` until their merge is queued.
  static Runs make(uint32_t rows, uint32_t length, Allocation& memory, const Stream& stream) {
    memory = stream.scratch(size_t{rows} * kRuns * length * sizeof(Entry<Bits>));
    return {static_cast<Entry<Bits>*>(memory.data()), length};
  }

  /// Of this block's row.
  __device__ Entry<Bits>* at(uint32_t run) const {
    return entries + (size_t{blockIdx.x} * kRuns + run) * length;
  }

  __device__ void write(const Entry<Bits>* sorted, uint32_t count) const {
    for (uint32_t i = threadIdx.x; i < length; i += blockDim.x) {
      at(blockIdx.y)[i] = i < count ? sorted[i] : kPadding<Entry<Bits>>;
    }
  }
};

}  // namespace cudatensor::sorting
