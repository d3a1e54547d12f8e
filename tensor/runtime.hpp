// The few calls on which Device, Stream, Event, Allocation and copy() stand. Internal.
#pragma once

#include <cstddef>
#include <memory>

#include "tensor/device.hpp"

namespace cudatensor {

/// `rows` runs of `row_bytes`, each a pitch after the last.
struct RowCopy {
  void* to;
  size_t to_pitch;
  const void* from;
  size_t from_pitch;
  size_t row_bytes;
  size_t rows;
};

struct KernelLaunch {
  const void* kernel;  ///< A __global__ function of this library.
  unsigned blocks[3];
  unsigned threads;
  unsigned shared_bytes;
  const void* parameter;  ///< Its only one.
};

/// The CPU, or one CUDA context. Every call leaves the thread's current context as it was.
class Runtime {
 public:
  virtual ~Runtime() = default;

  virtual const DeviceInfo& info() const = 0;
  virtual void push_context() const = 0;
  virtual void pop_context() const noexcept = 0;

  virtual void* allocate(size_t bytes, MemorySpace space, CUstream_st* stream) = 0;
  virtual void deallocate(void* data, MemorySpace space, CUstream_st* stream) noexcept = 0;
  virtual void copy(const RowCopy& rows, CUstream_st* stream) = 0;
  virtual void zero(void* data, size_t bytes, CUstream_st* stream) = 0;

  /// Straight through the driver, for a kernel whose launch is most of what it costs.
  virtual void launch(const KernelLaunch& launch, CUstream_st* stream) = 0;

  virtual std::shared_ptr<CUstream_st> create_stream() = 0;
  virtual void synchronize(CUstream_st* stream) = 0;

  /// Null where work is done by the time that it is queued.
  virtual std::shared_ptr<CUevent_st> record(CUstream_st* stream) = 0;
  virtual void wait(CUstream_st* stream, CUevent_st* event) = 0;
  virtual bool is_done(CUevent_st* event) = 0;
  virtual void synchronize(CUevent_st* event) = 0;

  /// The one object that `make` gives for this context, such as a library's handle. It is made at
  /// the first call and ends before the context, which is current both times.
  using Factory = std::shared_ptr<void> (*)();
  virtual void* shared_object(Factory make) = 0;
};

std::shared_ptr<Runtime> cpu_runtime();
std::shared_ptr<Runtime> primary_cuda_runtime(int ordinal);
std::shared_ptr<Runtime> cuda_runtime(int ordinal, CUctx_st* context, std::shared_ptr<void> owner);

}  // namespace cudatensor
