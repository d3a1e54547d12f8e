#pragma once

namespace cudatensor {

/// Shows its lifetime as an NVTX range in Nsight Systems. Does nothing in a build without CUDA.
class TraceRange {
 public:
  explicit TraceRange(const char* name);
  TraceRange(const TraceRange&) = delete;
  TraceRange& operator=(const TraceRange&) = delete;
  ~TraceRange();
};

}  // namespace cudatensor
