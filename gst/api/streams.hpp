// The caller's CUDA streams.
#pragma once

#include "gst/core/storage.hpp"

namespace cudatensor::gst {

/// The null, legacy and per-thread streams, which no one can destroy.
inline bool is_default(CUstream_st* stream) { return reinterpret_cast<uintptr_t>(stream) <= 2; }

/// The stream in the context that it belongs to, which must be `expected` or that GPU's primary
/// one. If `expected` is the CPU, so is the stream.
Stream callers_stream(void* handle, const Device& expected);

/// What tensors that callers make in a GPU's primary context share, until the process ends.
struct Imports {
  static const Imports& of(int ordinal);

  std::shared_ptr<Downloads> downloads;
  Stream stream;
};

}  // namespace cudatensor::gst
