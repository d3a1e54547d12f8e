// The files that cudatensorsink writes.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "gst/elements/base/input.hpp"
#include "gst/elements/output/sink/pipe.hpp"
#include "tensor/output_file.hpp"

namespace cudatensor::gst {

class Writer {
 public:
  struct Request {
    std::string location;  ///< Its ending chooses the kind of file.
    OutputFile::Mode mode;
    std::vector<std::string> tensors;  ///< Empty for the default.
    bool with_events;

    /// Throws if that kind cannot hold what is asked for. Touches no file.
    void check() const;
  };

  /// `request` has been checked. An earlier file stays until there is something to write.
  static std::unique_ptr<Writer> open(const Request& request, Pipe::IsInterrupted is_interrupted);

  virtual ~Writer() = default;

  virtual void write(const Input& input) = 0;

  /// Any thread may call this, even during write().
  virtual void write_event(const GstStructure* /*event*/) {}

  /// Replaces an earlier file, as a write would, for a stream that has nothing to write.
  virtual void write_nothing() {}

  /// Whether an earlier file that was to be replaced is still there.
  virtual bool keeps_earlier() const = 0;

  /// At the end of the stream, and again when the element stops.
  virtual void finish() {}

  /// Null for a file.
  virtual Pipe* pipe() { return nullptr; }
};

}  // namespace cudatensor::gst
