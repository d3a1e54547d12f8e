// Where cudarecord's files go.
#pragma once

#include <memory>

#include "gst/core/slot.hpp"
#include "tensor/output_file.hpp"

namespace cudatensor::gst {

/// `pattern` with {name}, {time} and {event} filled in. Throws if it holds any other such field.
std::string fill_in(const std::string& pattern, const Slot& frame, const std::string& event);

/// Makes files that did not exist, and their folders.
class NewFiles {
 public:
  /// Where `path` is taken, it gets a number. Throws FileError.
  std::unique_ptr<OutputFile> create(const std::string& path);

 private:
  std::string last_path_;
  int last_number_ = 0;
};

}  // namespace cudatensor::gst
