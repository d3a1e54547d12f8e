#include <cuda.h>

#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "tensor/cuda_check.cuh"
#include "tensor/runtime.hpp"
#include "tensor/shared_library.hpp"

namespace cudatensor {
namespace {

// The driver calls that the runtime API lacks, or makes slower.
class Driver {
  SharedLibrary library_ = nvidia_driver();

 public:
  decltype(cuCtxPushCurrent)* push =
      library_.find<decltype(cuCtxPushCurrent)>("cuCtxPushCurrent_v2");
  decltype(cuCtxPopCurrent)* pop = library_.find<decltype(cuCtxPopCurrent)>("cuCtxPopCurrent_v2");
  decltype(cuDevicePrimaryCtxRetain)* retain_primary =
      library_.find<decltype(cuDevicePrimaryCtxRetain)>("cuDevicePrimaryCtxRetain");
  decltype(cuLaunchKernel)* launch = library_.find<decltype(cuLaunchKernel)>("cuLaunchKernel");
  decltype(cuGetErrorString)* describe =
      library_.find<decltype(cuGetErrorString)>("cuGetErrorString");

  void check(CUresult status, const char* what) const {
    if (status == CUDA_SUCCESS) return;
    const char* cause = nullptr;
    if (describe(status, &cause) != CUDA_SUCCESS) cause = "unknown error";
    throw CudaError(concat(what, ": ", cause));
  }
};

const Driver& driver() {
  static const Driver loaded;
  return loaded;
}

__global__ void probe() {}

class CudaRuntime final : public Runtime, public std::enable_shared_from_this<CudaRuntime> {
 public:
  CudaRuntime(int ordinal, CUctx_st* context, std::shared_ptr<void> owner)
      : owner_(std::move(owner)) {
    info_.ordinal = ordinal;
    info_.context = context;
    const DeviceScope scope(*this);
    cudaDeviceProp card{};
    check_cuda(cudaGetDeviceProperties(&card, ordinal), "cannot query CUDA device ", ordinal);
    info_.name = card.name;
    info_.multiprocessors = card.multiProcessorCount;
    info_.max_shared_memory = card.sharedMemPerBlockOptin;
    if (card.memoryPoolsSupported == 0)
      throw CudaError(concat("the ", card.name, " has no stream-ordered memory under this driver"));

    cudaFuncAttributes attributes{};
    check_cuda(cudaFuncGetAttributes(&attributes, probe), "this build cannot run on the ",
               card.name, "; configure it with -Dgpu_arch=", card.major, card.minor);
    info_.code_architecture = attributes.ptxVersion;
  }

  ~CudaRuntime() override {
    clean_up([&] {
      shared_objects_.clear();
      for (CUevent_st* event : idle_events_) cudaEventDestroy(event);
    });
  }

  const DeviceInfo& info() const override { return info_; }

  void push_context() const override {
    driver().check(driver().push(info_.context), "cannot enter the CUDA context");
  }

  void pop_context() const noexcept override {
    CUcontext popped = nullptr;
    driver().pop(&popped);
  }

  void* allocate(size_t bytes, MemorySpace space, CUstream_st* stream) override {
    const DeviceScope scope(*this);
    void* data = nullptr;
    const auto check = [&](cudaError_t status, const auto&... where) {
      check_cuda(status, "cannot allocate ", bytes, " bytes ", where...);
    };
    switch (space) {
      case MemorySpace::device:
        check(cudaMallocAsync(&data, bytes, stream), "on the ", info_.name);
        break;
      case MemorySpace::pinned:
        check(cudaHostAlloc(&data, bytes, cudaHostAllocPortable), "of pinned memory");
        break;
      case MemorySpace::unified: check(cudaMallocManaged(&data, bytes), "of unified memory"); break;
      case MemorySpace::host: return cpu_runtime()->allocate(bytes, space, nullptr);
    }
    return data;
  }

  void deallocate(void* data, MemorySpace space, CUstream_st* stream) noexcept override {
    clean_up([&] {
      // Only device memory can be freed in stream order.
      if (space == MemorySpace::device) return static_cast<void>(cudaFreeAsync(data, stream));
      cudaStreamSynchronize(stream);
      if (space == MemorySpace::pinned) cudaFreeHost(data);
      if (space == MemorySpace::unified) cudaFree(data);
    });
    if (space == MemorySpace::host) cpu_runtime()->deallocate(data, space, nullptr);
  }

  void copy(const RowCopy& rows, CUstream_st* stream) override {
    const DeviceScope scope(*this);
    check_cuda(rows.rows == 1
                   ? cudaMemcpyAsync(rows.to, rows.from, rows.row_bytes, cudaMemcpyDefault, stream)
                   : cudaMemcpy2DAsync(rows.to, rows.to_pitch, rows.from, rows.from_pitch,
                                       rows.row_bytes, rows.rows, cudaMemcpyDefault, stream),
               "cannot copy ", rows.row_bytes * rows.rows, " bytes");
  }

  void zero(void* data, size_t bytes, CUstream_st* stream) override {
    const DeviceScope scope(*this);
    check_cuda(cudaMemsetAsync(data, 0, bytes, stream), "cannot clear ", bytes, " bytes");
  }

  void launch(const KernelLaunch& launch, CUstream_st* stream) override {
    const DeviceScope scope(*this);
    const auto& [x, y, z] = launch.blocks;
    void* parameter = const_cast<void*>(launch.parameter);
    const CUresult status = driver().launch(function_of(launch.kernel), x, y, z, launch.threads, 1,
                                            1, launch.shared_bytes, stream, &parameter, nullptr);
    driver().check(faults::is_due() ? CUDA_ERROR_OUT_OF_MEMORY : status, "cannot launch a kernel");
  }

  std::shared_ptr<CUstream_st> create_stream() override {
    const DeviceScope scope(*this);
    cudaStream_t stream = nullptr;
    check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking),
               "cannot create a CUDA stream");
    return {stream, [self = shared_from_this()](cudaStream_t ended) {
              self->clean_up([&] { cudaStreamDestroy(ended); });
            }};
  }

  void synchronize(CUstream_st* stream) override {
    const DeviceScope scope(*this);
    check_cuda(cudaStreamSynchronize(stream), "work on the GPU failed");
  }

  std::shared_ptr<CUevent_st> record(CUstream_st* stream) override {
    const DeviceScope scope(*this);
    std::shared_ptr<CUevent_st> event(take_event(), [self = shared_from_this()](cudaEvent_t idle) {
      const std::lock_guard lock(self->mutex_);
      self->idle_events_.push_back(idle);
    });
    check_cuda(cudaEventRecord(event.get(), stream), "cannot record a CUDA event");
    return event;
  }

  void wait(CUstream_st* stream, CUevent_st* event) override {
    const DeviceScope scope(*this);
    check_cuda(cudaStreamWaitEvent(stream, event), "cannot order two CUDA streams");
  }

  bool is_done(CUevent_st* event) override {
    const DeviceScope scope(*this);
    const cudaError_t status = cudaEventQuery(event);
    if (status == cudaErrorNotReady) return false;
    check_cuda(status, "work on the GPU failed");
    return true;
  }

  void synchronize(CUevent_st* event) override {
    const DeviceScope scope(*this);
    check_cuda(cudaEventSynchronize(event), "work on the GPU failed");
  }

  void* shared_object(Factory make) override {
    const DeviceScope scope(*this);
    const std::lock_guard lock(making_);
    std::shared_ptr<void>& object = shared_objects_[make];
    if (!object) object = make();
    return object.get();
  }

 private:
  CUfunction function_of(const void* kernel) {
    const std::lock_guard lock(mutex_);
    CUfunction& function = functions_[kernel];
    if (function == nullptr)
      check_cuda(cudaGetFuncBySymbol(&function, kernel), "cannot load a kernel");
    return function;
  }

  cudaEvent_t take_event() {
    const std::lock_guard lock(mutex_);
    cudaEvent_t event = nullptr;
    if (idle_events_.empty()) {
      // Whoever waits sleeps: a pipeline has many threads that would otherwise spin.
      check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming | cudaEventBlockingSync),
                 "cannot create a CUDA event");
    } else {
      event = idle_events_.back();
      idle_events_.pop_back();
    }
    return event;
  }

  // Releasing fails only in a context that is lost or closing, which takes its resources along.
  template <class Release>
  void clean_up(const Release& release) const noexcept {
    if (driver().push(info_.context) != CUDA_SUCCESS) return;
    release();
    cudaGetLastError();
    pop_context();
  }

  std::shared_ptr<void> owner_;
  DeviceInfo info_;
  std::mutex mutex_;
  std::vector<cudaEvent_t> idle_events_;
  std::map<const void*, CUfunction> functions_;
  std::mutex making_;  // Its own, since loading a library takes long.
  std::map<Factory, std::shared_ptr<void>> shared_objects_;
};

}  // namespace

std::shared_ptr<Runtime> primary_cuda_runtime(int ordinal) {
  // Like CUDA's own runtime, we hold a primary context until the process ends.
  static auto& runtimes = *new std::map<int, std::shared_ptr<Runtime>>;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (const auto found = runtimes.find(ordinal); found != runtimes.end()) return found->second;

  const Driver& calls = driver();
  int count = 0;
  check_cuda(cudaGetDeviceCount(&count), "cannot start CUDA");
  if (ordinal < 0 || ordinal >= count) {
    throw CudaError(concat("there is no CUDA device ", ordinal, "; this machine has ", count));
  }
  CUcontext context = nullptr;
  calls.check(calls.retain_primary(&context, ordinal), "cannot open the primary CUDA context");
  return runtimes[ordinal] = cuda_runtime(ordinal, context, nullptr);
}

std::shared_ptr<Runtime> cuda_runtime(int ordinal, CUctx_st* context, std::shared_ptr<void> owner) {
  return std::make_shared<CudaRuntime>(ordinal, context, std::move(owner));
}

}  // namespace cudatensor
