// How a kernel gets the arguments that differ from image to image. Internal.
#pragma once

#include <algorithm>
#include <vector>

#include "kernels/reduce/plan.hpp"
#include "tensor/copy.hpp"

namespace cudatensor::reduce {

/// A usual batch's entries travel with the launch, which is quicker than a copy.
template <class Entry>
struct Table {
  static constexpr size_t kInline = 64;

  size_t size;
  const Entry* uploaded;
  Entry inlined[kInline];

  __device__ Entry operator[](size_t i) const {
    return size <= kInline ? Entry(inlined[i]) : Entry(uploaded[i]);
  }
};

/// Hold `memory` until the kernels that read the table are queued.
template <class Entry>
Table<Entry> make_table(const std::vector<Entry>& entries, Allocation& memory,
                        const Stream& stream) {
  Table<Entry> table{entries.size()};
  if (entries.size() <= table.kInline) {
    std::copy(entries.begin(), entries.end(), table.inlined);
  } else {
    memory = upload_arguments(entries.data(), entries.size() * sizeof(Entry), stream);
    table.uploaded = static_cast<const Entry*>(memory.data());
  }
  return table;
}

/// An Input's patches, which are numbered along grid z.
struct Patches {
  Table<Rect> rects;

  /// What this block works on.
  __device__ Region region(const Planes& planes, uint32_t image) const {
    if (rects.size == 0) return planes.region();
    return planes.region(rects[size_t{image} * gridDim.z + blockIdx.z]);
  }

  __device__ Rect first(uint32_t image) const { return rects[size_t{image} * gridDim.z]; }
};

}  // namespace cudatensor::reduce
