#include <vector>

#include "tensor/cuda_check.cuh"
#include "tensor/graph.hpp"

namespace cudatensor {
namespace {

cudaMemoryType place_of(const cudaPitchedPtr& memory) {
  cudaPointerAttributes attributes{};
  check_cuda(cudaPointerGetAttributes(&attributes, memory.ptr), "cannot inspect a CUDA graph");
  return attributes.type;
}

// CUDA records these without complaint, but the host's part of the work is not repeated with them.
void refuse_work_of_the_host(cudaGraph_t graph) {
  size_t count = 0;
  check_cuda(cudaGraphGetNodes(graph, nullptr, &count), "cannot inspect a CUDA graph");
  std::vector<cudaGraphNode_t> nodes(count);
  if (count > 0)
    check_cuda(cudaGraphGetNodes(graph, nodes.data(), &count), "cannot inspect a CUDA graph");
  for (const cudaGraphNode_t node : nodes) {
    cudaGraphNodeType type{};
    check_cuda(cudaGraphNodeGetType(node, &type), "cannot inspect a CUDA graph");
    if (type != cudaGraphNodeTypeMemcpy) continue;
    cudaMemcpy3DParms copy{};
    check_cuda(cudaGraphMemcpyNodeGetParams(node, &copy), "cannot inspect a CUDA graph");
    require(place_of(copy.dstPtr) == cudaMemoryTypeDevice &&
                place_of(copy.srcPtr) != cudaMemoryTypeUnregistered,
            "the work exchanges values with the host, so it cannot be a CUDA graph");
  }
}

}  // namespace

Graph::Graph(const Stream& stream, const std::function<void()>& work) {
  const DeviceScope scope(stream.device());
  cudaGraph_t recorded = nullptr;
  {
    const auto turn = hold_off_recording();
    check_cuda(cudaStreamBeginCapture(stream.handle(), cudaStreamCaptureModeThreadLocal),
               "cannot begin a CUDA graph");
    try {
      work();
    } catch (...) {
      if (cudaStreamEndCapture(stream.handle(), &recorded) == cudaSuccess)
        cudaGraphDestroy(recorded);
      cudaGetLastError();
      throw;
    }
    check_cuda(cudaStreamEndCapture(stream.handle(), &recorded), "cannot record a CUDA graph");
  }
  const std::shared_ptr<CUgraph_st> owner(recorded, cudaGraphDestroy);
  refuse_work_of_the_host(recorded);
  cudaGraphExec_t ready = nullptr;
  check_cuda(cudaGraphInstantiate(&ready, recorded), "cannot prepare a CUDA graph");
  graph_ = {ready, [device = stream.device()](cudaGraphExec_t ended) {
              try {
                const DeviceScope own(device);
                cudaGraphExecDestroy(ended);
              } catch (const CudaError&) {
                // A context that is lost takes its graphs along.
              }
            }};
}

void Graph::launch(const Stream& stream) const {
  const DeviceScope scope(stream.device());
  check_cuda(cudaGraphLaunch(graph_.get(), stream.handle()), "cannot launch a CUDA graph");
}

}  // namespace cudatensor
