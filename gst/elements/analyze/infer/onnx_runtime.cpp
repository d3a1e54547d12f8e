#include "gst/elements/analyze/infer/onnx_runtime.hpp"

#include <dlfcn.h>
#include <glob.h>
#include <gst/gst.h>

#include <filesystem>
#include <span>

#include "tensor/shared_library.hpp"

namespace cudatensor::gst {
namespace {

constexpr const char* kHowToInstall =
    "ONNX Runtime is missing. Run pip install '.[onnx]' or '.[onnx-gpu]' in cudatensor's folder "
    "for "
    "Python, or ./dev build, or name its library in CUDATENSOR_ONNXRUNTIME";

std::vector<std::string> files_like(const std::filesystem::path& folder, const char* pattern) {
  std::string escaped;
  for (const char letter : folder.string())
    escaped += std::string_view("*?[\\").find(letter) == std::string::npos ? concat(letter)
                                                                           : concat('\\', letter);
  glob_t found{};
  glob(concat(escaped, '/', pattern).c_str(), 0, nullptr, &found);
  const std::span paths(found.gl_pathv, found.gl_pathc);
  std::vector<std::string> files(paths.begin(), paths.end());
  globfree(&found);
  return files;
}

// The user's choice, else the build's, else the system's.
std::string library_file() {
  const char* chosen = g_getenv("CUDATENSOR_ONNXRUNTIME");
  const bool is_chosen = chosen != nullptr && *chosen != '\0';
  const std::string folder = is_chosen ? chosen : CUDATENSOR_ONNXRUNTIME_FOLDER;
  const std::vector<std::string> files = files_like(folder, "libonnxruntime.so*");
  if (!folder.empty() && !files.empty()) return files.front();
  return is_chosen ? chosen : "libonnxruntime.so.1";
}

void log_line(void* /*data*/, OrtLoggingLevel /*severity*/, const char* /*category*/,
              const char* /*id*/, const char* /*place*/, const char* message) {
  GstDebugCategory* category = nullptr;
  GST_DEBUG_CATEGORY_INIT(category, "onnxruntime", 0, "ONNX Runtime's own warnings");
  GST_CAT_INFO(category, "%s", message);
}

Ort::Env* start_runtime() {
  const std::string file = library_file();
  const OrtApiBase* base =
      SharedLibrary(file, kHowToInstall).find<const OrtApiBase*()>("OrtGetApiBase")();
  const OrtApi* api = base->GetApi(ORT_API_VERSION);
  if (api == nullptr) {
    throw Error(concat(file, " is ONNX Runtime ", base->GetVersionString(),
                       ", and this build needs 1.", ORT_API_VERSION, " or later"));
  }
  Ort::InitApi(api);
  auto* environment = new Ort::Env(ORT_LOGGING_LEVEL_WARNING, "cudainfer", log_line, nullptr);
  environment->DisableTelemetryEvents();
  return environment;
}

// That of the loaded library which holds the address.
std::filesystem::path file_of(const void* address) {
  Dl_info library{};
  std::error_code ignored;
  return dladdr(address, &library) != 0 ? std::filesystem::canonical(library.dli_fname, ignored)
                                        : "";
}

// A provider calls back into ONNX Runtime through one symbol of the process. If that leads to
// another copy, such as the one inside the Python package, the provider crashes.
void refuse_another_copy(const std::filesystem::path& library) {
  void* const get_host = dlsym(RTLD_DEFAULT, "Provider_GetHost");
  if (get_host == nullptr) return;
  const std::filesystem::path folder = library.parent_path();
  const std::filesystem::path host = file_of(reinterpret_cast<void* (*)()>(get_host)());
  const bool is_bound = dlopen((folder / "libonnxruntime_providers_cuda.so").c_str(),
                               RTLD_LAZY | RTLD_NOLOAD) != nullptr;
  require(file_of(get_host).parent_path() == folder && (!is_bound || host == library),
          "this process already runs another copy of ONNX Runtime, ", host.string(),
          ", and two cannot share the CUDA provider; use that one in a process of its own");
}

// In pip's layout the folder is onnxruntime/capi, and ONNX Runtime does not find these by itself.
void load_cuda_libraries(const std::filesystem::path& folder) {
  for (const char* name : {"cudart", "nvrtc", "cublasLt", "cublas", "curand", "cufft", "cudnn"}) {
    const std::string pattern = concat("../../nvidia/*/lib/lib", name, ".so.*");
    for (const std::string& file : files_like(folder, pattern.c_str()))
      dlopen(file.c_str(), RTLD_LAZY);
  }
}

}  // namespace

Ort::Env& onnx_runtime() {
  // Never destroyed, since a pipeline may outlive main().
  static Ort::Env* const environment = start_runtime();
  return *environment;
}

void prepare_cuda_provider() {
  [[maybe_unused]] static const bool is_prepared = [] {
    const std::filesystem::path library = file_of(&Ort::GetApi());
    refuse_another_copy(library);
    load_cuda_libraries(library.parent_path());
    return true;
  }();
}

}  // namespace cudatensor::gst
