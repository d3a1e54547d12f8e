// Whole tensors from and to .npy and raw files. Each call waits for its stream. A failure throws
// FileError, with the file's name.
#pragma once

#include <string>

#include "tensor/copy.hpp"
#include "tensor/device_tensor.hpp"

namespace cudatensor {

/// A tensor in host memory whose type and rank are known only at run time.
struct HostTensor {
  Allocation memory;
  AnyTensor view;
};

/// Uninitialised, in C order.
HostTensor make_host_tensor(DType dtype, const Shape& shape);

/// A copy in C order.
HostTensor dense_on_host(const AnyConstTensor& tensor, const Stream& stream);

/// The file's own type and shape. Fortran order shows in the view's strides.
HostTensor read_npy(const std::string& path);

/// The file holds exactly these items, in C order, and nothing else.
HostTensor read_raw(const std::string& path, DType dtype, const Shape& shape);

/// `tensor` has any strides, and is written in C order. NumPy has no bfloat16, so a .npy file gets
/// float32 for it.
void save_npy(const std::string& path, const AnyConstTensor& tensor, const Stream& stream);
void save_raw(const std::string& path, const AnyConstTensor& tensor, const Stream& stream);

template <class T, int N>
DeviceTensor<T, N> to_device(const Tensor<T, N>& items, const Stream& stream) {
  DeviceTensor<T, N> tensor(items.sizes(), stream);
  copy(items, tensor.view(), stream);
  stream.synchronize();
  return tensor;
}

/// The file must have this type and rank.
template <class T, int N>
DeviceTensor<T, N> load_npy(const std::string& path, const Stream& stream) {
  const HostTensor file = read_npy(path);
  if (file.view.dtype() != dtype_of<T>() || file.view.rank() != N) {
    throw FileError(concat(path, " holds ", file.view.dtype(), file.view.shape(), ", not ",
                           dtype_of<T>(), " with ", N, " axes"));
  }
  return to_device(file.view.as<T, N>(), stream);
}

template <class T, int N>
DeviceTensor<T, N> load_raw(const std::string& path, const int64_t (&sizes)[N],
                            const Stream& stream) {
  const HostTensor file = read_raw(path, dtype_of<T>(), {sizes, sizes + N});
  return to_device(file.view.as<T, N>(), stream);
}

}  // namespace cudatensor
