// ONNX Runtime is looked up when a model is loaded, so that the plugin works where it is absent.
#pragma once

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

namespace cudatensor::gst {

/// Loads the library at the first call, after which `Ort::` can be used. Throws, saying what to
/// install, if it is absent.
Ort::Env& onnx_runtime();

/// Call it before the CUDA provider is used. Throws if another copy of ONNX Runtime is in its way.
void prepare_cuda_provider();

}  // namespace cudatensor::gst
