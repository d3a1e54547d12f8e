#include <cstdlib>
#include <cstring>

#include "tensor/error.hpp"
#include "tensor/faults.hpp"
#include "tensor/runtime.hpp"

namespace cudatensor {
namespace {

// Work runs inside the call that asks for it, so there is nothing to order.
class CpuRuntime final : public Runtime {
 public:
  const DeviceInfo& info() const override { return info_; }
  void push_context() const override {}
  void pop_context() const noexcept override {}

  // aligned_alloc() cannot reuse a freed block of the same size, so the heap would grow with each
  // temporary. The address that malloc() gave is kept in the gap before the aligned one.
  void* allocate(size_t bytes, MemorySpace /*space*/, CUstream_st* /*stream*/) override {
    const size_t padded = round_up(bytes, kAlignment) + kAlignment;
    auto* block =
        static_cast<char*>(padded > bytes && !faults::is_due() ? std::malloc(padded) : nullptr);
    if (block == nullptr) throw Error(concat("out of host memory for ", bytes, " bytes"));
    char* data = block + kAlignment - reinterpret_cast<uintptr_t>(block) % kAlignment;
    reinterpret_cast<void**>(data)[-1] = block;
    return data;
  }

  void deallocate(void* data, MemorySpace /*space*/, CUstream_st* /*stream*/) noexcept override {
    std::free(static_cast<void**>(data)[-1]);
  }

  void copy(const RowCopy& rows, CUstream_st* /*stream*/) override {
    for (size_t row = 0; row < rows.rows; ++row) {
      std::memcpy(static_cast<char*>(rows.to) + row * rows.to_pitch,
                  static_cast<const char*>(rows.from) + row * rows.from_pitch, rows.row_bytes);
    }
  }

  void zero(void* data, size_t bytes, CUstream_st* /*stream*/) override {
    std::memset(data, 0, bytes);
  }

  void launch(const KernelLaunch& /*launch*/, CUstream_st* /*stream*/) override {
    throw Error("the CPU runs no CUDA kernel");
  }

  std::shared_ptr<CUstream_st> create_stream() override { return nullptr; }
  void synchronize(CUstream_st* /*stream*/) override {}
  std::shared_ptr<CUevent_st> record(CUstream_st* /*stream*/) override { return nullptr; }
  void wait(CUstream_st* /*stream*/, CUevent_st* /*event*/) override {}
  bool is_done(CUevent_st* /*event*/) override { return true; }
  void synchronize(CUevent_st* /*event*/) override {}
  void* shared_object(Factory /*make*/) override { throw Error("the CPU has no CUDA context"); }

 private:
  DeviceInfo info_{"CPU"};
};

}  // namespace

std::shared_ptr<Runtime> cpu_runtime() {
  static const auto runtime = std::make_shared<CpuRuntime>();
  return runtime;
}

}  // namespace cudatensor
