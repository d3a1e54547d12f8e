#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "gst/elements/output/sink/pipe.hpp"
#include "tensor/output_file.hpp"

namespace cudatensor::gst {

/// Where records go: a pipe, or a file whose earlier content stays until there is something to
/// replace it with. Any thread may use it.
class RecordOutput {
 public:
  RecordOutput(const std::string& location, OutputFile::Mode mode,
               Pipe::IsInterrupted is_interrupted);

  /// Even an empty record replaces the earlier content.
  void append(std::string_view record);

  /// Replaces whatever a file holds by now.
  void rewrite(std::string_view bytes);

  bool keeps_earlier() const;

  /// Null for a file.
  Pipe* pipe() { return pipe_ ? &*pipe_ : nullptr; }

 private:
  struct Version {
    int64_t size;
    int64_t modified_seconds;
    int64_t modified_nanoseconds;
    bool operator==(const Version&) const = default;
  };

  Version version() const;
  void drop_earlier();

  std::optional<Pipe> pipe_;

  mutable std::mutex mutex_;
  std::optional<OutputFile> file_;
  std::optional<Version> earlier_;  // What is still to be replaced.
};

}  // namespace cudatensor::gst
