#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <stop_token>

#include "gst/media/reader.hpp"

namespace cudatensor::gst {

/// A regular file. A failure throws with its cause, and leaves it to the caller to name the file.
class FileBytes final : public Bytes {
 public:
  // Without O_NONBLOCK, a pipe would be waited on.
  explicit FileBytes(const std::string& path, std::stop_token stop = {})
      : stop_(std::move(stop)), file_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (file_ < 0) throw FileError(g_strerror(errno));
    if (fstat(file_, &status_) == 0 && S_ISREG(status_.st_mode)) return;
    close(file_);
    throw FileError("it is not a file");
  }

  ~FileBytes() override { close(file_); }

  size_t read(int64_t offset, std::span<uint8_t> to) override {
    size_t count = 0;
    for (ssize_t got = 1; got != 0 && count < to.size() && offset < status_.st_size;) {
      got = pread(file_, &to[count], to.size() - count, offset);
      if (got < 0 && errno != EINTR) throw FileError(g_strerror(errno));
      count += std::max<ssize_t>(got, 0);
      offset += std::max<ssize_t>(got, 0);
    }
    return count;
  }

  std::optional<int64_t> size() const override { return status_.st_size; }
  bool is_interrupted() const override { return stop_.stop_requested(); }

 private:
  const std::stop_token stop_;
  const int file_;
  struct stat status_ {};
};

}  // namespace cudatensor::gst
