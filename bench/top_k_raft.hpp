// RAFT needs C++20 and its own CUB, so it is compiled apart from our headers.
#pragma once

#include <cstdint>
#include <functional>

struct CUstream_st;

namespace cudatensor::bench {

/// Each call of the result queues a sorted select_k of the greatest, with pooled scratch memory.
std::function<void()> raft_top_k(const float* input, int64_t rows, int64_t length, int64_t k,
                                 float* values, int32_t* indices, CUstream_st* stream);

}  // namespace cudatensor::bench
