#pragma once

#include <cstdio>
#include <exception>

#include "gst/media/reader.hpp"

namespace cudatensor::gst {

/// read() and lseek() on a file's bytes, for the callbacks of C libraries. Both fail with -1.
class Cursor {
 public:
  explicit Cursor(Bytes& bytes) : bytes_(bytes) {}

  Bytes& bytes() const { return bytes_; }

  int64_t read(void* to, size_t count) noexcept try {
    const auto got = static_cast<int64_t>(bytes_.read(place_, {static_cast<uint8_t*>(to), count}));
    place_ += got;
    return got;
  } catch (...) {
    failure_ = std::current_exception();
    return -1;
  }

  int64_t seek(int64_t offset, int whence) noexcept {
    const std::optional<int64_t> size = bytes_.size();
    if (!size) return -1;
    offset += whence == SEEK_CUR ? place_ : whence == SEEK_END ? *size : 0;
    return offset < 0 ? -1 : place_ = offset;
  }

  bool has_failed() const { return failure_ != nullptr || bytes_.is_interrupted(); }

  /// Throws what made a read fail.
  void check() const {
    if (failure_) std::rethrow_exception(failure_);
    if (bytes_.is_interrupted()) throw Flushing();
  }

 private:
  Bytes& bytes_;
  int64_t place_ = 0;
  std::exception_ptr failure_;
};

}  // namespace cudatensor::gst
