#include "tensor/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "tensor/error.hpp"

namespace cudatensor {
namespace {

// Returns 0, or the error that stopped it; `bytes` is then what is left.
int write_all(int descriptor, std::string_view& bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return errno;
    if (written > 0) bytes.remove_prefix(written);
  }
  return 0;
}

}  // namespace

OutputFile::OutputFile(const std::string& path, Mode mode)
    : name_(path == "-" ? "standard output" : path),
      descriptor_(path == "-" ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                              : open(path.c_str(),
                                     O_WRONLY | O_CREAT | O_CLOEXEC | O_APPEND |
                                         (mode == Mode::replace ? O_TRUNC : 0),
                                     0666)) {
  if (descriptor_ < 0) fail("open", errno);
}

OutputFile::~OutputFile() { close(descriptor_); }

int64_t OutputFile::size() const {
  struct stat status {};
  if (fstat(descriptor_, &status) != 0) fail("examine", errno);
  return S_ISREG(status.st_mode) ? status.st_size : 0;
}

void OutputFile::append(std::string_view record) {
  std::string_view left = record;
  const int error = write_all(descriptor_, left);
  if (error == 0) return;
  const auto written = static_cast<int64_t>(record.size() - left.size());
  if (written > 0 && size() >= written) truncate(size() - written);
  fail("write", error);
}

void OutputFile::overwrite(int64_t offset, std::string_view bytes) {
  // With O_APPEND, Linux writes at the end whatever the offset.
  const bool placed =
      fcntl(descriptor_, F_SETFL, 0) == 0 && lseek(descriptor_, offset, SEEK_SET) >= 0;
  const int error = placed ? write_all(descriptor_, bytes) : errno;
  fcntl(descriptor_, F_SETFL, O_APPEND);
  if (error != 0) fail("write", error);
}

void OutputFile::truncate(int64_t size) {
  if (ftruncate(descriptor_, size) != 0) fail("shorten", errno);
}

void OutputFile::fail(const char* action, int error) const {
  throw FileError(
      concat("cannot ", action, " ", name_, ": ", std::generic_category().message(error)));
}

}  // namespace cudatensor
