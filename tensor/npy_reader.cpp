#include "tensor/npy_reader.hpp"

#include <algorithm>
#include <utility>

namespace cudatensor {
namespace {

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

NpyReader::NpyReader(const std::string& path)
    : file_(path), header_(read_npy_header(file_.stream(), path)) {
  // After the header, because whoever appends writes the rows before it counts them.
  if (const int64_t size = file_.size(); size < header_.file_size()) {
    throw FileError(concat(path, " is truncated: it has ", size, " bytes, and its header, ",
                           header_.dtype, header_.shape, ", promises ", header_.file_size()));
  }
}

HostTensor NpyReader::read_all() {
  HostTensor all = make_host_tensor(header_.dtype, header_.shape);
  file_.read(header_.size, all.view.data(), header_.file_size() - header_.size);
  return as_used(std::move(all));
}

HostTensor NpyReader::read_rows(int64_t begin, int64_t end) {
  Shape shape = header_.shape;
  require(shape.rank() > 0 && 0 <= begin && begin <= end && end <= shape[0], file_.path(),
          " has the shape ", shape, ", and no rows from ", begin, " to ", end);
  const int64_t all_rows = std::exchange(shape[0], end - begin);
  HostTensor rows = make_host_tensor(header_.dtype, shape);

  // The rows are one run of bytes in C order, and a run in each column in Fortran order.
  const int64_t width = shape.axes(1, shape.rank()).count();
  const int64_t runs = header_.fortran_order ? width : 1;
  const int64_t step = size_of(header_.dtype) * (header_.fortran_order ? 1 : width);
  const int64_t bytes = shape[0] * step;
  for (int64_t run = 0; run < runs && bytes > 0; ++run) {
    file_.read(header_.size + (run * all_rows + begin) * step,
               static_cast<std::byte*>(rows.view.data()) + run * bytes, bytes);
  }
  return as_used(std::move(rows));
}

HostTensor NpyReader::as_used(HostTensor stored) const {
  if (header_.big_endian) swap_bytes(stored.view);
  if (header_.fortran_order) {
    const Shape shape = stored.view.shape();
    stored.view = {stored.view.data(), header_.dtype, shape,
                   reversed(reversed(shape).dense_strides())};
  }
  return stored;
}

}  // namespace cudatensor
