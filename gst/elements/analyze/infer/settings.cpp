#include "gst/elements/analyze/infer/settings.hpp"

#include "gst/core/text.hpp"

namespace cudatensor::gst {
namespace {

std::map<std::string, std::string> parse_options(const std::string& text) {
  std::map<std::string, std::string> options;
  for (const std::string& part : split_list(text)) {
    const size_t equals = part.find('=');
    require(equals != std::string::npos && equals > 0, "provider-options is \"", text,
            "\", in which \"", part, "\" is not KEY=VALUE");
    options[part.substr(0, equals)] = part.substr(equals + 1);
  }
  const auto threads = options.find("intra_op_num_threads");
  require(threads == options.end() ||
              g_ascii_string_to_signed(threads->second.c_str(), 10, 0, 1024, nullptr, nullptr),
          "provider-options is \"", text, "\"; intra_op_num_threads must be from 0 to 1024");
  return options;
}

}  // namespace

void InferSettings::describe(PropertyTable<InferSettings>& table) {
  using S = InferSettings;
  AnalyzerSettings::describe(table);
  table.add("model", &S::model,
            "A .onnx file. While playing, the new model takes over once it is ready");
  table.fixed_while_running();
  table.add("provider", &S::provider, "What runs the model",
            enum_type<Provider>(
                "GstCudaInferProvider",
                {{Provider::automatic, "auto",
                  "As backend says; the CPU with a warning if the model cannot use the GPU"},
                 {Provider::cuda, "cuda", "ONNX Runtime's CUDA provider"},
                 {Provider::tensorrt, "tensorrt", "Its TensorRT provider"},
                 {Provider::cpu, "cpu", "Its CPU provider"}}));
  table.add("provider-options", &S::provider_options,
            "KEY=VALUE pairs for ONNX Runtime, separated by commas");
}

void InferSettings::check() const {
  AnalyzerSettings::check();
  parse_options(provider_options);
}

ComputeSettings InferSettings::compute() const {
  ComputeSettings own = *this;
  if (provider != Provider::automatic)
    own.backend = provider == Provider::cpu ? Backend::cpu : Backend::cuda;
  return own;
}

SessionRequest InferSettings::request_for(const Device& device) const {
  const Provider on_gpu = provider == Provider::tensorrt ? provider : Provider::cuda;
  SessionRequest request{model, device.is_cuda() ? on_gpu : Provider::cpu, device,
                         parse_options(provider_options)};
  const auto graphs = request.options.extract("enable_cuda_graph");
  request.is_for_graphs = request.provider == Provider::cuda &&
                          (!graphs || (graphs.mapped() != "0" &&
                                       g_ascii_strcasecmp(graphs.mapped().c_str(), "false") != 0));
  return request;
}

}  // namespace cudatensor::gst
