#pragma once

#include <cstdint>
#include <fstream>
#include <string>

namespace cudatensor {

/// A regular file, open for reading. A failure throws FileError, with the file's name.
class InputFile {
 public:
  explicit InputFile(std::string path);

  const std::string& path() const { return path_; }
  std::istream& stream() { return in_; }

  /// As it is now. It moves stream() to the end.
  int64_t size();

  void read(int64_t offset, void* to, int64_t bytes);

 private:
  std::string path_;
  std::ifstream in_;
};

}  // namespace cudatensor
