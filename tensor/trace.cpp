#include "tensor/trace.hpp"

#include "tensor/config.hpp"

#if CUDATENSOR_WITH_CUDA
#include <nvtx3/nvToolsExt.h>
#endif

namespace cudatensor {

#if CUDATENSOR_WITH_CUDA
TraceRange::TraceRange(const char* name) { nvtxRangePushA(name); }
TraceRange::~TraceRange() { nvtxRangePop(); }
#else
TraceRange::TraceRange(const char* /*name*/) {}
TraceRange::~TraceRange() = default;
#endif

}  // namespace cudatensor
