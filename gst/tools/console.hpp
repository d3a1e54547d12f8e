#pragma once

#include <unistd.h>

#include <chrono>
#include <cmath>
#include <iomanip>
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

  /// `done` counts files, `frames` what they gave, and `share` is from 0 to 1.
  void show_progress(size_t done, size_t total, const char* noun, size_t frames, double share) {
    if (!is_terminal_) return;
    const double seconds = std::chrono::duration<double>(Clock::now() - start_).count();
    progress_ = concat(done, " of ", total, ' ', noun, " (", static_cast<int>(100 * share), "%)");
    if (frames > 0 && share > 0) {
      const int64_t left = std::lround(seconds * (1 - share) / share);
      progress_ +=
          concat(", ", std::lround(static_cast<double>(frames) / seconds), " frames a second, ",
                 left / 60, ':', std::setfill('0'), std::setw(2), left % 60, " left");
    }
    std::cerr << kClearLine + progress_;
  }

 private:
  static constexpr const char* kClearLine = "\r\033[K";

  using Clock = std::chrono::steady_clock;

  const bool is_terminal_ = isatty(STDERR_FILENO) != 0;
  const Clock::time_point start_ = Clock::now();
  std::string progress_;
};

}  // namespace cudatensor::gst
