#include "gst/api/boundary.hpp"

#include "gst/core/text.hpp"

GQuark gst_cuda_tensor_error_quark() { return g_quark_from_static_string("gst-cuda-tensor-error"); }

namespace cudatensor::gst {

void report_exception(GError** error) noexcept {
  const auto report = [&](GstCudaTensorError code, const char* message) {
    g_set_error_literal(error, GST_CUDA_TENSOR_ERROR, code, printable(message).c_str());
  };
  try {
    throw;
  } catch (const NotFound& missing) {
    report(GST_CUDA_TENSOR_ERROR_NOT_FOUND, missing.what());
  } catch (const InvalidArgument& invalid) {
    report(GST_CUDA_TENSOR_ERROR_INVALID, invalid.what());
  } catch (const CudaError& cuda) {
    report(GST_CUDA_TENSOR_ERROR_CUDA, cuda.what());
  } catch (const std::exception& other) {
    report(GST_CUDA_TENSOR_ERROR_FAILED, other.what());
  }
}

}  // namespace cudatensor::gst
