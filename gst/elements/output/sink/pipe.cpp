#include "gst/elements/output/sink/pipe.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <utility>

namespace cudatensor::gst {
namespace {

// A reader that takes nothing for this long has stalled.
constexpr int kStallMilliseconds = 200;

int open_without_blocking(const char* path) {
  return open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
}

mode_t type_at(const std::string& location) {
  struct stat status {};
  const int result =
      location == "-" ? fstat(STDOUT_FILENO, &status) : stat(location.c_str(), &status);
  return result == 0 ? status.st_mode & S_IFMT : 0;
}

}  // namespace

bool Pipe::is_at(const std::string& location) {
  const mode_t type = type_at(location);
  return type == S_IFIFO || (location == "-" && (type == S_IFSOCK || isatty(STDOUT_FILENO) != 0));
}

Pipe::Pipe(const std::string& location, IsInterrupted is_interrupted)
    : name_(location == "-" ? "standard output" : location),
      path_(location),
      is_interrupted_(std::move(is_interrupted)) {
  location == "-" ? open_standard_output() : open_fifo();
}

// Its flags are shared with other programs, so only a pipe that is opened anew can be non-blocking.
void Pipe::open_standard_output() {
  const int own = type_at("-") == S_IFIFO ? open_without_blocking("/proc/self/fd/1") : -1;
  may_block_ = own < 0;
  may_block_ ? file_.emplace("-", OutputFile::Mode::append) : file_.emplace(name_, own);
}

void Pipe::open_fifo() {
  const int descriptor = open_without_blocking(path_.get().c_str());
  if (descriptor >= 0 || errno != ENXIO) file_.emplace(name_, descriptor);
}

bool Pipe::send(std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  std::string joined = std::exchange(unsent_, {});
  if (!joined.empty()) bytes = joined.append(bytes);
  while (!file_ || !bytes.empty()) {
    const bool is_last_try = is_stalled_ && is_interrupted_();
    is_stalled_ = !wait_for_room(is_last_try ? 0 : kStallMilliseconds);
    if (!is_stalled_) {
      bytes.remove_prefix(file_->append_some(next_piece(bytes)));
    } else if (is_last_try) {
      unsent_ = bytes;
      return false;
    }
  }
  return true;
}

size_t Pipe::unsent_bytes() const {
  const std::lock_guard lock(mutex_);
  return unsent_.size();
}

bool Pipe::wait_for_room(int milliseconds) {
  if (!file_) open_fifo();
  // With no descriptor, this only sleeps.
  pollfd wanted{file_ ? file_->descriptor() : -1, POLLOUT, 0};
  return poll(&wanted, 1, milliseconds) > 0;
}

// Room means room for PIPE_BUF bytes. Whole lines keep those of several writers apart.
std::string_view Pipe::next_piece(std::string_view bytes) const {
  if (!may_block_ || bytes.size() <= PIPE_BUF) return bytes;
  const size_t line_end = bytes.rfind('\n', PIPE_BUF - 1);
  return bytes.substr(0, line_end == std::string_view::npos ? PIPE_BUF : line_end + 1);
}

}  // namespace cudatensor::gst
