#pragma once

#include <string>

#include "tensor/files.hpp"
#include "tensor/input_file.hpp"
#include "tensor/npy.hpp"

namespace cudatensor {

/// Reads a .npy file whole or in pieces, in the file's own type and the host's byte order. Fortran
/// order shows in the views' strides.
class NpyReader {
 public:
  /// Reads only the header. Throws FileError unless the file has all the items that it promises.
  explicit NpyReader(const std::string& path);

  const NpyHeader& header() const { return header_; }

  HostTensor read_all();

  /// The items of axis 0 from `begin` up to, and without, `end`.
  HostTensor read_rows(int64_t begin, int64_t end);

 private:
  HostTensor as_used(HostTensor stored) const;

  InputFile file_;
  NpyHeader header_;
};

}  // namespace cudatensor
