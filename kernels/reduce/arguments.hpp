// Checks an operation's arguments, and turns them into what the backends take. Internal.
#pragma once

#include <vector>

#include "kernels/reduce/coverage.hpp"
#include "kernels/reduce/plan.hpp"
#include "tensor/any_tensor.hpp"
#include "tensor/trace.hpp"

namespace cudatensor::reduce {

/// Its errors start with its name.
class Operation {
 public:
  explicit Operation(const char* name) : name_(name) {}

  template <class... Parts>
  void require(bool condition, const Parts&... message) const {
    cudatensor::require(condition, name_, ": ", message...);
  }

  /// One plane for each index into the axes before `axis`.
  Input tensor(const AnyConstTensor& tensor, int axis) const;

  /// One plane for each channel of each image. `part` picks what is read of a coverage.
  Input images(const AnyConstTensor& images, const std::vector<Coverage>& coverage,
               Coverage (Coverage::*part)() const = nullptr) const;

  void check_one_for_each_channel(const char* what, size_t count, const Input& input) const;

  /// The memory of a result, which must be contiguous and of this type and shape.
  void* result(const char* name, const AnyTensor& result, DType dtype, const Shape& shape) const;

  template <class T>
  T* result(const char* name, const AnyTensor& tensor, const Shape& shape) const {
    return static_cast<T*>(result(name, tensor, dtype_of<T>(), shape));
  }

  template <class Task>
  void run(const Input& input, const Task& task, const Stream& stream) const {
    if (input.planes.count() == 0) return;
    const TraceRange range(name_);
    if constexpr (kWithCuda) {
      if (stream.is_cuda()) return run_on_cuda(input, task, stream);
    }
    run_on_cpu(input, task, stream);
  }

 private:
  void check_limits(const Input& input, int64_t items) const;

  const char* name_;
};

}  // namespace cudatensor::reduce
