#include "tensor/device.hpp"

#include <utility>

#include "tensor/error.hpp"
#include "tensor/runtime.hpp"

namespace cudatensor {

Device Device::cpu() { return Device(cpu_runtime()); }

Device Device::cuda(int ordinal) {
  if constexpr (kWithCuda) return Device(primary_cuda_runtime(ordinal));
  throw CudaError(kBuiltWithoutCuda);
}

Device Device::cuda(int ordinal, CUctx_st* context, std::shared_ptr<void> owner) {
  require(context != nullptr, "Device::cuda: the context is null");
  if constexpr (kWithCuda) return Device(cuda_runtime(ordinal, context, std::move(owner)));
  throw CudaError(kBuiltWithoutCuda);
}

const DeviceInfo& Device::info() const { return runtime_->info(); }

DeviceScope::DeviceScope(const Runtime& runtime) : runtime_(runtime) { runtime_.push_context(); }

DeviceScope::~DeviceScope() { runtime_.pop_context(); }

}  // namespace cudatensor
