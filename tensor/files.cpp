#include "tensor/files.hpp"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>

#include "tensor/npy.hpp"

namespace cudatensor {
namespace {

HostTensor on_host(DType dtype, const Shape& shape) {
  Allocation memory(shape.count() * size_of(dtype), Stream(Device::cpu()));
  const AnyTensor view(memory.data(), dtype, shape);
  return {std::move(memory), view};
}

struct InputFile {
  explicit InputFile(const std::string& name) : path(name) {
    std::error_code error;
    size = static_cast<int64_t>(std::filesystem::file_size(path, error));
    if (!error) in.open(path, std::ios::binary);
    if (!error && !in) error.assign(errno, std::generic_category());
    if (error) throw FileError(concat("cannot read ", path, ": ", error.message()));
  }

  HostTensor read(DType dtype, const Shape& shape) {
    HostTensor tensor = on_host(dtype, shape);
    const auto bytes = static_cast<std::streamsize>(tensor.memory.size());
    if (!in.read(static_cast<char*>(tensor.memory.data()), bytes)) {
      throw FileError(concat("cannot read ", path, ": it ended after ", in.gcount(), " of ", bytes,
                             " bytes of items"));
    }
    return tensor;
  }

  const std::string& path;
  int64_t size;
  std::ifstream in;
};

Shape reversed(const Shape& shape) {
  Shape result;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) result.push_back(shape[axis]);
  return result;
}

void swap_bytes(const AnyTensor& dense) {
  const int64_t item = size_of(dense.dtype());
  auto* const first = static_cast<std::byte*>(dense.data());
  const std::byte* const end = first + dense.count() * item;
  for (std::byte* at = first; at != end; at += item) std::reverse(at, at + item);
}

}  // namespace

HostTensor dense_on_host(const AnyConstTensor& tensor, const Stream& stream) {
  HostTensor dense = on_host(tensor.dtype(), tensor.shape());
  copy(tensor, dense.view, stream);
  stream.synchronize();
  return dense;
}

HostTensor read_npy(const std::string& path) {
  InputFile file(path);
  const NpyHeader header = read_npy_header(file.in, path);
  if (file.size < header.file_size()) {
    throw FileError(concat(path, " is truncated: it has ", file.size, " bytes, and its header, ",
                           header.dtype, header.shape, ", promises ", header.file_size()));
  }
  HostTensor tensor = file.read(header.dtype, header.shape);
  if (header.big_endian) swap_bytes(tensor.view);
  if (header.fortran_order) {
    tensor.view = {tensor.view.data(), header.dtype, header.shape,
                   reversed(reversed(header.shape).dense_strides())};
  }
  return tensor;
}

HostTensor read_raw(const std::string& path, DType dtype, const Shape& shape) {
  InputFile file(path);
  const int64_t bytes = shape.count() * size_of(dtype);
  if (file.size != bytes) {
    throw FileError(
        concat(path, " has ", file.size, " bytes, and ", dtype, shape, " takes ", bytes));
  }
  return file.read(dtype, shape);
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
