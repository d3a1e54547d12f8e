#include <cublas_v2.h>

#include <memory>
#include <mutex>

#include "kernels/linalg/product.hpp"
#include "tensor/allocation.hpp"
#include "tensor/error.hpp"
#include "tensor/faults.hpp"
#include "tensor/runtime.hpp"
#include "tensor/shared_library.hpp"

namespace cudatensor::linalg {
namespace {

// What cuBLAS's manual advises for Hopper. Given this, it allocates nothing for each call.
constexpr size_t kWorkspaceBytes = size_t{32} << 20;

class Cublas {
  SharedLibrary library_{concat("libcublas.so.", CUBLAS_VER_MAJOR), "matmul needs cuBLAS"};

 public:
#define CUDATENSOR_FIND(member, name) decltype(name)* member = library_.find<decltype(name)>(#name)
  CUDATENSOR_FIND(create, cublasCreate_v2);
  CUDATENSOR_FIND(destroy, cublasDestroy_v2);
  CUDATENSOR_FIND(set_math, cublasSetMathMode);
  CUDATENSOR_FIND(set_stream, cublasSetStream_v2);
  CUDATENSOR_FIND(set_workspace, cublasSetWorkspace_v2);
  CUDATENSOR_FIND(multiply, cublasGemmStridedBatchedEx_64);
  CUDATENSOR_FIND(describe, cublasGetStatusString);
#undef CUDATENSOR_FIND

  void check(cublasStatus_t status, const char* what) const {
    if (faults::is_due()) status = CUBLAS_STATUS_ALLOC_FAILED;
    if (status != CUBLAS_STATUS_SUCCESS) {
      throw CudaError(concat("matmul: cuBLAS cannot ", what, ": ", describe(status)));
    }
  }
};

const Cublas& cublas() {
  static const Cublas loaded;
  return loaded;
}

// One for each context. It remembers a stream, so calls take turns.
struct Handle {
  Handle() = default;
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() {
    if (raw != nullptr) cublas().destroy(raw);
  }

  static std::shared_ptr<void> make() {
    const Cublas& calls = cublas();
    auto handle = std::make_shared<Handle>();
    calls.check(calls.create(&handle->raw), "start");
    calls.check(calls.set_math(handle->raw, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
                "sum in full precision");
    return handle;
  }

  cublasHandle_t raw = nullptr;
  std::mutex mutex;
};

cudaDataType type_of(const Matrix& matrix) {
  switch (matrix.dtype) {
    case DType::float16: return CUDA_R_16F;
    case DType::bfloat16: return CUDA_R_16BF;
    case DType::float32: return CUDA_R_32F;
    default: return CUDA_R_64F;
  }
}

template <class Scalar>
cublasStatus_t multiply(cublasHandle_t handle, const Product& product, cublasComputeType_t sums) {
  const auto& [batch, m, n, k, a, b, c] = product;
  const Scalar one = 1;
  const Scalar zero = 0;
  // cuBLAS is column-major, and so sees a row-major matrix transposed: it computes cᵀ = bᵀ aᵀ.
  const auto turn = [](const Matrix& matrix) {
    return matrix.is_row_major ? CUBLAS_OP_N : CUBLAS_OP_T;
  };
  return cublas().multiply(handle, turn(b), turn(a), n, m, k, &one, b.data, type_of(b), b.line_step,
                           b.batch_step, a.data, type_of(a), a.line_step, a.batch_step, &zero,
                           c.data, type_of(c), c.line_step, c.batch_step, batch, sums,
                           CUBLAS_GEMM_DEFAULT);
}

}  // namespace

void multiply_on_cuda(const Product& product, const Stream& stream) {
  const Cublas& calls = cublas();
  auto& blas = *static_cast<Handle*>(stream.device().runtime().shared_object(Handle::make));
  const Allocation workspace = stream.scratch(kWorkspaceBytes);
  const DeviceScope scope(stream.device());
  const std::lock_guard lock(blas.mutex);
  calls.check(calls.set_stream(blas.raw, stream.handle()), "use the stream");
  calls.check(calls.set_workspace(blas.raw, workspace.data(), kWorkspaceBytes),
              "use its workspace");
  calls.check(product.c.dtype == DType::float64
                  ? multiply<double>(blas.raw, product, CUBLAS_COMPUTE_64F)
                  : multiply<float>(blas.raw, product, CUBLAS_COMPUTE_32F),
              "multiply");
}

}  // namespace cudatensor::linalg
