#include <raft/core/resource/cuda_stream.hpp>
#include <raft/core/resource/device_memory_resource.hpp>
#include <raft/matrix/select_k.cuh>

#include "bench/top_k_raft.hpp"

namespace cudatensor::bench {

std::function<void()> raft_top_k(const float* input, int64_t rows, int64_t length, int64_t k,
                                 float* values, int32_t* indices, CUstream_st* stream) {
  const auto resources = std::make_shared<raft::resources>();
  raft::resource::set_cuda_stream(*resources, stream);
  raft::resource::set_workspace_to_pool_resource(*resources, size_t{1} << 30);
  return [=] {
    raft::matrix::select_k<float, int32_t>(
        *resources, raft::make_device_matrix_view(input, rows, length), std::nullopt,
        raft::make_device_matrix_view(values, rows, k),
        raft::make_device_matrix_view(indices, rows, k), /*select_min=*/false, /*sorted=*/true);
  };
}

}  // namespace cudatensor::bench
