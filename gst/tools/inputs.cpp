#include "gst/tools/inputs.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <optional>

#include "tensor/error.hpp"

namespace cudatensor::gst {
namespace {

namespace fs = std::filesystem;

// The file at the end of all links; none if there is no such file.
std::optional<std::pair<dev_t, ino_t>> identity_of(const fs::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
}

}  // namespace

Inputs::Inputs(const std::string& path, std::vector<std::string> files)
    : pictures_(std::move(files)) {
  const auto remember = [&](const std::string& file) {
    if (const auto identity = identity_of(file)) files_.insert(*identity);
  };
  remember(path);
  std::ranges::for_each(pictures_, remember);
}

void Inputs::protect_from(const std::string& output) const {
  const auto identity = identity_of(output);
  require(!identity || !files_.contains(*identity), output,
          " is an input, and would be overwritten; choose another output");
}

}  // namespace cudatensor::gst
