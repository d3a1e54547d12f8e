#pragma once

#include <sys/file.h>

#include <cerrno>
#include <string>

#include "tensor/error.hpp"
#include "tensor/output_file.hpp"

namespace cudatensor::gst {

/// The sole right to write a file, which is made if it is missing. Throws FileError if anyone else
/// has that right. A file system without locks gives it to all.
class FileLock {
 public:
  explicit FileLock(const std::string& path) : file_(path, OutputFile::Mode::append) {
    if (flock(file_.descriptor(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
    throw FileError(concat("cannot write ", path,
                           ": another writer has it open; give each writer a file of its own"));
  }

  // Closing would not do, as a forked child may share the descriptor.
  ~FileLock() { flock(file_.descriptor(), LOCK_UN); }

  int64_t file_size() const { return file_.size(); }

 private:
  OutputFile file_;
};

}  // namespace cudatensor::gst
