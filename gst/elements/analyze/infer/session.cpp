#include "gst/elements/analyze/infer/session.hpp"

#include <filesystem>

#include "gst/elements/analyze/infer/onnx_runtime.hpp"
#include "tensor/graph.hpp"

namespace cudatensor::gst {
namespace {

// In the order of DType.
constexpr std::array<ONNXTensorElementDataType, kDTypeCount> kElementTypes = {
    ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8,    ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_INT16,   ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT16,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32,   ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT32,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64,   ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT64,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16, ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,   ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE};

Shape shape_of(const std::vector<int64_t>& sizes) {
  return {sizes.data(), sizes.data() + sizes.size()};
}

Port port_of(const Ort::AllocatedStringPtr& name, const Ort::TypeInfo& type) {
  require(type.GetONNXType() == ONNX_TYPE_TENSOR, '"', name.get(), "\" is not a tensor");
  const auto tensor = type.GetTensorTypeAndShapeInfo();
  const bool is_bool = tensor.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL;
  const size_t place =
      std::ranges::find(kElementTypes, tensor.GetElementType()) - kElementTypes.begin();
  require(is_bool || place < kDTypeCount, '"', name.get(), "\" has items of ONNX's type ",
          tensor.GetElementType(), ", and only numbers of 8 to 64 bits are supported");
  return {name.get(), is_bool ? DType::uint8 : static_cast<DType>(place),
          shape_of(tensor.GetShape()), is_bool};
}

Signature signature_of(const Ort::Session& session, const std::string& path) {
  Ort::AllocatorWithDefaultOptions allocator;
  Signature signature{path};
  auto& [file, inputs, outputs, metadata] = signature;
  for (size_t i = 0; i < session.GetInputCount(); ++i)
    inputs.push_back(
        port_of(session.GetInputNameAllocated(i, allocator), session.GetInputTypeInfo(i)));
  for (size_t i = 0; i < session.GetOutputCount(); ++i)
    outputs.push_back(
        port_of(session.GetOutputNameAllocated(i, allocator), session.GetOutputTypeInfo(i)));
  const Ort::ModelMetadata fields = session.GetModelMetadata();
  for (const auto& key : fields.GetCustomMetadataMapKeysAllocated(allocator))
    metadata[key.get()] = fields.LookupCustomMetadataMapAllocated(key.get(), allocator).get();

  // An image if there is one, else the first that we do not fill in ourselves.
  const auto main = std::ranges::max_element(inputs, {}, [](const Port& port) {
    const bool is_filled = port.name == Signature::kMask || port.name == Signature::kSizes;
    return is_filled ? 0 : port.shape.rank() == 4 ? 2 : 1;
  });
  require(main != inputs.end(), "it has no input");
  std::rotate(inputs.begin(), main, main + 1);
  return signature;
}

// TensorRT's cache can confuse two models, so each gets a folder of its own.
std::string cache_folder(const std::string& folder, const std::string& model) {
  g_autoptr(GMappedFile) file = g_mapped_file_new(model.c_str(), FALSE, nullptr);
  require(file != nullptr, "it cannot be mapped");
  g_autoptr(GBytes) bytes = g_mapped_file_get_bytes(file);
  const std::filesystem::path own =
      folder + '/' + take_string(g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, bytes));
  std::filesystem::create_directories(own);
  return own;
}

// The calls for CUDA and for TensorRT differ only in their names.
template <class Options, class Update, class UpdateWithValue, class Release>
auto provider_options(const std::map<std::string, std::string>& given, const Stream& stream,
                      OrtStatus* (*create)(Options**) noexcept, Update update,
                      UpdateWithValue update_with_value, Release release) {
  Options* created = nullptr;
  Ort::ThrowOnError(create(&created));
  std::unique_ptr<Options, Release> options(created, release);
  const std::string device = concat(stream.device().info().ordinal);
  std::vector<const char*> keys{"device_id"};
  std::vector<const char*> values{device.c_str()};
  for (const auto& [key, value] : given) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
  Ort::ThrowOnError(update(created, keys.data(), values.data(), keys.size()));
  Ort::ThrowOnError(update_with_value(created, "user_compute_stream", stream.handle()));
  return options;
}

Ort::SessionOptions options_for(const SessionRequest& request, const Stream& stream) {
  Ort::SessionOptions options;
  options.AddConfigEntry("session.intra_op.allow_spinning", "0");
  std::map<std::string, std::string> own;
  for (const auto& [key, value] : request.options) {
    if (key == "intra_op_num_threads") {
      options.SetIntraOpNumThreads(std::stoi(value));
    } else if (key.find('.') != std::string::npos) {
      options.AddConfigEntry(key.c_str(), value.c_str());
    } else {
      own[key] = key == "trt_engine_cache_path" ? cache_folder(value, request.path) : value;
    }
  }
  if (request.provider == Provider::cpu) return options;

  prepare_cuda_provider();
  const OrtApi& api = Ort::GetApi();
  if (request.provider == Provider::tensorrt) {
    options.AppendExecutionProvider_TensorRT_V2(*provider_options(
        std::exchange(own, {}), stream, api.CreateTensorRTProviderOptions,
        api.UpdateTensorRTProviderOptions, api.UpdateTensorRTProviderOptionsWithValue,
        api.ReleaseTensorRTProviderOptions));
  }
  own.emplace("cudnn_conv_algo_search", "HEURISTIC");
  own.emplace("use_tf32", "0");
  own["enable_cuda_graph"] = request.is_for_graphs ? "1" : "0";
  options.AppendExecutionProvider_CUDA_V2(
      *provider_options(own, stream, api.CreateCUDAProviderOptions, api.UpdateCUDAProviderOptions,
                        api.UpdateCUDAProviderOptionsWithValue, api.ReleaseCUDAProviderOptions));
  return options;
}

// ONNX Runtime waits for the whole GPU as a session begins and as it ends.
std::unique_lock<std::mutex> hold_off_recording_on(const Stream& stream) {
  return stream.is_cuda() ? hold_off_recording() : std::unique_lock<std::mutex>();
}

Ort::RunOptions run_options() {
  Ort::RunOptions options;
  // ONNX Runtime would record its graph in a mode in which no other thread may allocate.
  options.AddConfigEntry("gpu_graph_id", "-1");
  return options;
}

}  // namespace

struct Session::Handles {
  Ort::Session session;
  Ort::MemoryInfo memory;

  Ort::Value wrap(const Port& port, const AnyTensor& view) const {
    return Ort::Value::CreateTensor(memory, view.data(), view.count() * size_of(view.dtype()),
                                    view.shape().begin(), view.rank(),
                                    port.is_bool ? ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL
                                                 : kElementTypes[static_cast<size_t>(port.dtype)]);
  }

  Ort::IoBinding bind(const std::vector<Port>& ports, std::span<const AnyTensor> inputs) {
    Ort::IoBinding binding(session);
    for (size_t i = 0; i < ports.size(); ++i)
      binding.BindInput(ports[i].name.c_str(), wrap(ports[i], inputs[i]));
    return binding;
  }
};

// ONNX Runtime works in the primary context, whichever the pipeline has.
Session::Session(const SessionRequest& request)
    : stream_(request.device.is_cuda() ? Device::cuda(request.device.info().ordinal)
                                       : request.device) {
  const Ort::Env& environment = onnx_runtime();
  const DeviceScope scope(stream_.device());
  const auto turn = hold_off_recording_on(stream_);
  try {
    handles_ = std::make_unique<Handles>(Handles{
        Ort::Session(environment, request.path.c_str(), options_for(request, stream_)),
        stream_.is_cuda() ? Ort::MemoryInfo("Cuda", OrtDeviceAllocator,
                                            stream_.device().info().ordinal, OrtMemTypeDefault)
                          : Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault)});
    signature_ = signature_of(handles_->session, request.path);
  } catch (const std::exception& error) {
    throw FileError(concat("cannot load the model ", request.path, ": ", error.what()));
  }
}

Session::~Session() {
  try {
    const DeviceScope scope(stream_.device());
    stream_.synchronize();
    const auto turn = hold_off_recording_on(stream_);
    handles_.reset();
  } catch (const CudaError&) {
    // The GPU has failed, and whoever waited for its work has been told.
  }
}

Session::Outputs Session::run(std::span<const AnyTensor> inputs) try {
  // Binding copies at once whatever the model reads on the host.
  stream_.record().synchronize();
  const DeviceScope scope(stream_.device());
  Ort::IoBinding binding = handles_->bind(signature_.inputs, inputs);
  for (const Port& port : signature_.outputs)
    binding.BindOutput(port.name.c_str(), handles_->memory);
  // A run that did not wait would never free the pinned memory that some operators take.
  handles_->session.Run(run_options(), binding);

  const auto values = std::make_shared<std::vector<Ort::Value>>(binding.GetOutputValues());
  Outputs outputs{.owner = values};
  for (size_t i = 0; i < values->size(); ++i) {
    const Ort::Value& value = (*values)[i];
    outputs.views.emplace_back(value.GetTensorRawData(), signature_.outputs[i].dtype,
                               shape_of(value.GetTensorTypeAndShapeInfo().GetShape()));
  }
  return outputs;
} catch (const Ort::Exception& error) {
  throw Error(concat("the model ", signature_.path, " failed on ", inputs[0].dtype(),
                     inputs[0].shape(), ": ", error.what()));
}

void Session::queue(std::span<const AnyTensor> inputs, std::span<const AnyTensor> outputs) try {
  const DeviceScope scope(stream_.device());
  Ort::IoBinding binding = handles_->bind(signature_.inputs, inputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Port& port = signature_.outputs[i];
    binding.BindOutput(port.name.c_str(), handles_->wrap(port, outputs[i]));
  }
  Ort::RunOptions options = run_options();
  options.AddConfigEntry("disable_synchronize_execution_providers", "1");
  handles_->session.Run(options, binding);
} catch (const Ort::Exception& error) {
  throw Error(concat("the model ", signature_.path, " cannot be recorded: ", error.what()));
}

}  // namespace cudatensor::gst
