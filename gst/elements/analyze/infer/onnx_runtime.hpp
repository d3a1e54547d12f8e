// ONNX Runtime is looked up when a model is loaded, so that the plugin works where it is absent.
#pragma once

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

namespace cudatensor::gst {

/// Loads the library at the first call, after which `Ort::` can be used. Throws, saying what to
/// install, if it is absent.
Ort::Env& onnx_runtime();

/// The CUDA libraries that pip has put beside ONNX Runtime, which that does not find by itself.
void load_cuda_libraries();

}  // namespace cudatensor::gst
