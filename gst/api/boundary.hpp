// Between the C interface and the C++ behind it.
#pragma once

#include <atomic>
#include <type_traits>

#include "gst/core/shared_tensor.hpp"
#include "gst/cudatensor/cudatensor.h"

struct GstCudaTensor : cudatensor::gst::SharedTensor {
  explicit GstCudaTensor(SharedTensor tensor) : SharedTensor(std::move(tensor)) {}

  std::atomic<int> references = 1;
};

namespace cudatensor::gst {

class NotFound : public Error {
 public:
  using Error::Error;
};

/// Call it from a catch block.
void report_exception(GError** error) noexcept;

/// Gives what `work` returns, or TRUE if that is nothing. An exception gives NULL or FALSE.
template <class Work>
auto guard(GError** error, const Work& work) noexcept {
  using Result = std::conditional_t<std::is_void_v<decltype(work())>, gboolean, decltype(work())>;
  try {
    if constexpr (std::is_void_v<decltype(work())>) {
      work();
      return Result{TRUE};
    } else {
      return work();
    }
  } catch (...) {
    report_exception(error);
    return Result{};
  }
}

/// What an argument points to. Throws, naming it, if it is null.
template <class T>
T& given(T* argument, const char* name) {
  if (argument == nullptr) throw InvalidArgument(concat(name, " is NULL"));
  return *argument;
}

inline GstBuffer& writable(GstBuffer* buffer) {
  require(gst_buffer_is_writable(&given(buffer, "buffer")),
          "the buffer is not writable; pass it through gst_cuda_tensor_make_meta_writable()");
  return *buffer;
}

}  // namespace cudatensor::gst
