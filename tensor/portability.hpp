// What lets one source serve the host compiler, nvcc and a build without CUDA.
#pragma once

#include <cstring>

#include "tensor/config.hpp"

#ifdef __CUDACC__
#define CUDATENSOR_HD __host__ __device__ __forceinline__
#else
#define CUDATENSOR_HD inline __attribute__((always_inline))
#endif

// CUDA's handles, declared so that no header of ours needs the toolkit.
struct CUctx_st;
struct CUstream_st;
struct CUevent_st;

namespace cudatensor {

/// Calls into CUDA code stand under `if constexpr (kWithCuda)`, so they need no stubs.
inline constexpr bool kWithCuda = CUDATENSOR_WITH_CUDA != 0;

template <class To, class From>
CUDATENSOR_HD To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof(To));
  return to;
}

template <class Int>
CUDATENSOR_HD constexpr Int divide_up(Int value, Int divisor) {
  return (value + divisor - 1) / divisor;
}

template <class Int>
CUDATENSOR_HD constexpr Int round_up(Int value, Int multiple) {
  return divide_up(value, multiple) * multiple;
}

}  // namespace cudatensor
