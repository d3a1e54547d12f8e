#include "tensor/input_file.hpp"

#include <cerrno>
#include <filesystem>
#include <utility>

#include "tensor/error.hpp"

namespace cudatensor {

InputFile::InputFile(std::string path) : path_(std::move(path)) {
  std::error_code error;
  // Only a regular file has a size, and opening a pipe would wait for its writer.
  static_cast<void>(std::filesystem::file_size(path_, error));
  if (!error) in_.open(path_, std::ios::binary);
  if (!error && !in_) error.assign(errno, std::generic_category());
  if (error) throw FileError(concat("cannot read ", path_, ": ", error.message()));
}

int64_t InputFile::size() { return in_.seekg(0, std::ios::end).tellg(); }

void InputFile::read(int64_t offset, void* to, int64_t bytes) {
  if (!in_.seekg(offset).read(static_cast<char*>(to), bytes)) {
    throw FileError(concat("cannot read ", path_, ": it ended after ", in_.gcount(), " of ", bytes,
                           " bytes of items"));
  }
}

}  // namespace cudatensor
