// Work that is recorded once and then queued with one call. Internal.
#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "tensor/stream.hpp"

struct CUgraphExec_st;

namespace cudatensor {

/// A CUDA graph. Only under `if constexpr (kWithCuda)`.
class Graph {
 public:
  /// Records what `work` queues on `stream`, which no other thread may use meanwhile. Other threads
  /// may go on allocating and launching. Throws if `work` allocates, waits for the GPU, copies to
  /// the host, or copies from pageable memory.
  Graph(const Stream& stream, const std::function<void()>& work);

  /// On any stream of the same device.
  void launch(const Stream& stream) const;

 private:
  std::shared_ptr<CUgraphExec_st> graph_;
};

/// Hold it to wait for a whole context, which CUDA refuses while a graph is being recorded.
std::unique_lock<std::mutex> hold_off_recording();

}  // namespace cudatensor
