#include "tensor/output_file.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <system_error>

#include "tensor/error.hpp"

namespace cudatensor {
namespace {

// Returns 0, or the error that stopped it; `bytes` is then what is left.
int write_until_error(int descriptor, std::string_view& bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

// The same, without the signal that a closed pipe or a limit on the file's size sends the writing
// thread. It would end the process, whose handlers are not a library's to change.
int write_without_signals(int descriptor, std::string_view& bytes) {
  sigset_t fatal;
  sigemptyset(&fatal);
  sigaddset(&fatal, SIGPIPE);
  sigaddset(&fatal, SIGXFSZ);
  sigset_t before;
  pthread_sigmask(SIG_BLOCK, &fatal, &before);
  const int error = write_until_error(descriptor, bytes);
  const timespec at_once{};
  if (error == EPIPE || error == EFBIG) sigtimedwait(&fatal, nullptr, &at_once);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return error;
}

// The same, but it waits for room. Whoever shares standard output may have made it non-blocking.
int write_all(int descriptor, std::string_view& bytes) {
  while (true) {
    const int error = write_without_signals(descriptor, bytes);
    if (error != EAGAIN) return error;
    pollfd wanted{descriptor, POLLOUT, 0};
    poll(&wanted, 1, -1);
  }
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

OutputFile::OutputFile(const std::string& name, int descriptor)
    : name_(name), descriptor_(descriptor) {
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

size_t OutputFile::append_some(std::string_view bytes) {
  std::string_view left = bytes;
  const int error = write_without_signals(descriptor_, left);
  if (error != 0 && error != EAGAIN) fail("write", error);
  return bytes.size() - left.size();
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
