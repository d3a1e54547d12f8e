#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace cudatensor {

/// An unbuffered file that grows by whole records: one that cannot be written in full is taken
/// back. Failures throw FileError with the file's name and the cause.
class OutputFile {
 public:
  enum class Mode { replace, append };

  /// The path "-" is standard output.
  OutputFile(const std::string& path, Mode mode);

  /// Takes over what open() has just returned, or throws for its failure.
  OutputFile(const std::string& name, int descriptor);

  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  const std::string& name() const { return name_; }
  int descriptor() const { return descriptor_; }

  /// The file's length; 0 for a pipe or a terminal.
  int64_t size() const;

  void append(std::string_view record);

  /// Writes as much as a non-blocking pipe has room for, and returns the count.
  size_t append_some(std::string_view bytes);

  /// These need a regular file.
  void overwrite(int64_t offset, std::string_view bytes);
  void truncate(int64_t size);

 private:
  [[noreturn]] void fail(const char* action, int error) const;

  std::string name_;
  int descriptor_;
};

}  // namespace cudatensor
