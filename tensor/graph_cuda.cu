#include "tensor/cuda_check.cuh"
#include "tensor/graph.hpp"

namespace cudatensor {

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
  cudaGraphExec_t ready = nullptr;
  const cudaError_t status = cudaGraphInstantiate(&ready, recorded);
  cudaGraphDestroy(recorded);
  check_cuda(status, "cannot prepare a CUDA graph");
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
