// Every failure is an exception. A message says what was wrong, its value, and what to do.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

namespace cudatensor {

/// The parts, as a stream prints them, in one string.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The caller's arguments or data are at fault.
class InvalidArgument : public Error {
 public:
  using Error::Error;
};

/// A GPU is missing, full or has failed.
class CudaError : public Error {
 public:
  using Error::Error;
};

inline constexpr const char* kBuiltWithoutCuda =
    "cudatensor was built without CUDA; install nvcc and build again";

/// A file cannot be read or written.
class FileError : public Error {
 public:
  using Error::Error;
};

/// Throws InvalidArgument unless `condition` holds, in release builds too.
template <class... Parts>
void require(bool condition, const Parts&... message) {
  if (!condition) throw InvalidArgument(concat(message...));
}

}  // namespace cudatensor
