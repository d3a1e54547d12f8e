// The files that cudatensorsink writes.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "gst/elements/base/input.hpp"
#include "tensor/output_file.hpp"

namespace cudatensor::gst {

class Writer {
 public:
  /// Opens the file, of the kind that its name ends in. `tensors` may be empty, for the default.
  /// Throws, with the file untouched, if that kind cannot hold what is asked for.
  static std::unique_ptr<Writer> open(const std::string& location, OutputFile::Mode mode,
                                      std::vector<std::string> tensors, bool with_events);

  virtual ~Writer() = default;

  virtual void write(const Input& input) = 0;

  /// Any thread may call this, even during write().
  virtual void write_event(const GstStructure* /*event*/) {}

  /// At the end of the stream, and again when the element stops.
  virtual void finish() {}
};

}  // namespace cudatensor::gst
