#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "gst/elements/output/sink/pinned_path.hpp"
#include "tensor/output_file.hpp"

namespace cudatensor::gst {

/// An output whose reader may stall, or not be there yet. A wait for the reader can be interrupted,
/// and what is then unsent goes first the next time. Any thread may use it.
class Pipe {
 public:
  /// Asked now and then while the reader takes nothing.
  using IsInterrupted = std::function<bool()>;

  /// Whether `location` is a FIFO, or is "-" while standard output is a pipe, socket or terminal.
  static bool is_at(const std::string& location);

  Pipe(const std::string& location, IsInterrupted is_interrupted);

  const std::string& name() const { return name_; }

  /// Waits until there is a reader and all is sent. False if it was interrupted.
  bool send(std::string_view bytes);
  bool flush() { return send({}); }

  size_t unsent_bytes() const;

 private:
  void open_standard_output();
  void open_fifo();
  bool wait_for_room(int milliseconds);
  std::string_view next_piece(std::string_view bytes) const;

  std::string name_;
  PinnedPath path_;
  IsInterrupted is_interrupted_;

  mutable std::mutex mutex_;
  std::optional<OutputFile> file_;  // None until a FIFO has a reader.
  std::string unsent_;
  bool may_block_ = false;
  bool is_stalled_ = false;
};

}  // namespace cudatensor::gst
