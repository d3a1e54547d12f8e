#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "tensor/portability.hpp"

namespace cudatensor {

class Runtime;

/// On the CPU all are ordinary memory.
enum class MemorySpace {
  device,
  pinned,   ///< Host memory that a GPU copies to and from at full speed, without the host waiting.
  host,     ///< Ordinary memory, which a GPU can copy but its kernels cannot read.
  unified,  ///< Moves by itself to whichever of the host and the GPU touches it.
};

/// Every allocation starts at a multiple of this many bytes.
inline constexpr size_t kAlignment = 256;

struct DeviceInfo {
  std::string name;
  int ordinal = -1;
  CUctx_st* context = nullptr;  ///< Null on the CPU.
  int multiprocessors = 0;
  size_t max_shared_memory = 0;  ///< For one block, in bytes, if its kernel opts in.
  int code_architecture = 0;     ///< That which our kernels on it were compiled for, such as 90.
};

/// Where work runs: the CPU, or one CUDA context. A cheap, shared handle.
class Device {
 public:
  static Device cpu();

  /// The primary context of a GPU, which PyTorch and TensorRT also use. Throws CudaError, with the
  /// cause, if the GPU cannot be used.
  static Device cuda(int ordinal = 0);

  /// Someone else's context. `owner` is held for as long as anything uses it.
  static Device cuda(int ordinal, CUctx_st* context, std::shared_ptr<void> owner);

  bool is_cuda() const { return info().context != nullptr; }
  const DeviceInfo& info() const;
  Runtime& runtime() const { return *runtime_; }

  /// Kernels on equal devices can read one another's memory.
  friend bool operator==(const Device& a, const Device& b) {
    return a.info().context == b.info().context;
  }
  friend bool operator!=(const Device& a, const Device& b) { return !(a == b); }

 private:
  explicit Device(std::shared_ptr<Runtime> runtime) : runtime_(std::move(runtime)) {}

  std::shared_ptr<Runtime> runtime_;
};

/// Makes a device's context current, as a kernel launch needs, and restores the caller's after.
class DeviceScope {
 public:
  explicit DeviceScope(const Device& device) : DeviceScope(device.runtime()) {}
  explicit DeviceScope(const Runtime& runtime);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  const Runtime& runtime_;
};

}  // namespace cudatensor
