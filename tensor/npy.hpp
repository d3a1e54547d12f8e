// NumPy's .npy files.
#pragma once

#include <istream>
#include <optional>
#include <string>

#include "tensor/any_tensor.hpp"
#include "tensor/output_file.hpp"

namespace cudatensor {

struct NpyHeader {
  DType dtype = DType::float32;
  Shape shape;
  bool fortran_order = false;
  int version = 1;
  int64_t size = 0;  ///< In bytes; the items follow.
  bool big_endian = false;

  int64_t file_size() const { return size + shape.count() * size_of(dtype); }
};

/// Throws FileError, naming `name`, unless `in` starts with a header of a type that we have.
NpyHeader read_npy_header(std::istream& in, const std::string& name);

/// `rows` is contiguous and in host memory. NumPy has no bfloat16, so that is widened to float32.
/// Until all is written the file reads as truncated, and never as a smaller tensor.
void write_npy(const std::string& path, const AnyConstTensor& rows);

/// Stacks rows into a file along axis 0. The file loads after every call, a failed one too.
class NpyWriter {
 public:
  NpyWriter(const std::string& path, OutputFile::Mode mode);

  /// `rows` is as for write_npy(), and like the rows before it.
  void append(const AnyConstTensor& rows);

 private:
  void start(DType dtype, Shape shape);
  void append(const AnyConstTensor& rows, std::string_view bytes);

  OutputFile file_;
  NpyHeader header_;
};

}  // namespace cudatensor
