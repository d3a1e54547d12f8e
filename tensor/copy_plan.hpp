// A strided copy as loops around one run of bytes. Internal.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tensor/any_tensor.hpp"
#include "tensor/stream.hpp"

namespace cudatensor {

struct CopyPlan {
  struct Loop {
    int64_t size;
    int64_t from_step;  ///< In bytes.
    int64_t to_step;
  };

  const std::byte* from;
  std::byte* to;
  int64_t run;  ///< Bytes that are adjacent on both sides.
  int depth;
  Loop loops[kMaxRank];  ///< The innermost first.
};

/// Whether a kernel on the stream's GPU can read and write `data`.
bool kernels_reach(const void* data, const Stream& stream);

/// Kernels must reach both sides.
void copy_by_kernel(const CopyPlan& plan, const Stream& stream);

}  // namespace cudatensor
