// A library that is looked up, and not linked, so that ours loads where it is absent. Internal.
#pragma once

#include <dlfcn.h>

#include <string>
#include <utility>

#include "tensor/error.hpp"

namespace cudatensor {

/// Stays loaded until the process ends. Failures throw CudaError.
class SharedLibrary {
 public:
  SharedLibrary(std::string file, const char* if_absent)
      : file_(std::move(file)), handle_(dlopen(file_.c_str(), RTLD_NOW)) {
    if (handle_ == nullptr) throw CudaError(concat(if_absent, ": ", dlerror()));
  }

  template <class Function>
  Function* find(const char* name) const {
    void* function = dlsym(handle_, name);
    if (function == nullptr) throw CudaError(concat(file_, " has no ", name, "; it is too old"));
    return reinterpret_cast<Function*>(function);
  }

 private:
  std::string file_;
  void* handle_;
};

inline SharedLibrary nvidia_driver() { return {"libcuda.so.1", "no NVIDIA driver is installed"}; }

}  // namespace cudatensor
