#pragma once

#include <filesystem>
#include <string>

namespace cudatensor::gst {

/// A path that leads to the same file after the working folder has changed.
class PinnedPath {
 public:
  explicit PinnedPath(const std::string& given)
      : given_(given), absolute_(std::filesystem::absolute(given)) {}

  /// As it was given, for the sake of messages, unless that leads elsewhere by now.
  std::string get() const {
    std::error_code ignored;
    return std::filesystem::absolute(given_, ignored) == absolute_ ? given_ : absolute_.string();
  }

 private:
  std::string given_;
  std::filesystem::path absolute_;
};

}  // namespace cudatensor::gst
