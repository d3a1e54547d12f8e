#include "tensor/files.hpp"

#include "tensor/npy_reader.hpp"

namespace cudatensor {

HostTensor make_host_tensor(DType dtype, const Shape& shape) {
  Allocation memory(shape.count() * size_of(dtype), Stream(Device::cpu()));
  const AnyTensor view(memory.data(), dtype, shape);
  return {std::move(memory), view};
}

HostTensor dense_on_host(const AnyConstTensor& tensor, const Stream& stream) {
  HostTensor dense = make_host_tensor(tensor.dtype(), tensor.shape());
  copy(tensor, dense.view, stream);
  stream.synchronize();
  return dense;
}

HostTensor read_npy(const std::string& path) { return NpyReader(path).read_all(); }

HostTensor read_raw(const std::string& path, DType dtype, const Shape& shape) {
  InputFile file(path);
  const int64_t bytes = shape.count() * size_of(dtype);
  if (const int64_t size = file.size(); size != bytes)
    throw FileError(concat(path, " has ", size, " bytes, and ", dtype, shape, " takes ", bytes));
  HostTensor tensor = make_host_tensor(dtype, shape);
  file.read(0, tensor.view.data(), bytes);
  return tensor;
}

void save_npy(const std::string& path, const AnyConstTensor& tensor, const Stream& stream) {
  require(tensor.rank() > 0, "save_npy: the tensor for ", path, " has no axis");
  const HostTensor dense = dense_on_host(tensor, stream);
  write_npy(path, dense.view);
}

void save_raw(const std::string& path, const AnyConstTensor& tensor, const Stream& stream) {
  const HostTensor dense = dense_on_host(tensor, stream);
  OutputFile(path, OutputFile::Mode::replace)
      .append({static_cast<const char*>(dense.memory.data()), dense.memory.size()});
}

}  // namespace cudatensor
