#pragma once

#include <unistd.h>

#include <iostream>

#include "gst/core/text.hpp"
#include "tensor/error.hpp"

namespace cudatensor::gst {

/// Standard error. On a terminal its last line shows the progress, and messages go above that.
class Console {
 public:
  Console() = default;
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;

  ~Console() {
    if (!progress_.empty()) std::cerr << '\n';
  }

  template <class... Parts>
  void say(const Parts&... parts) const {
    std::cerr << concat(progress_.empty() ? "" : kClearLine,
                        "cudatensor-resize: ", printable(concat(parts...)), '\n', progress_);
  }

  void show_progress(size_t done, size_t total) {
    if (isatty(STDERR_FILENO) == 0) return;
    progress_ = concat(done, " of ", total, " pictures (", 100 * done / total, "%)");
    std::cerr << kClearLine + progress_;
  }

 private:
  static constexpr const char* kClearLine = "\r\033[K";

  std::string progress_;
};

}  // namespace cudatensor::gst
