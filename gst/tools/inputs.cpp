#include "gst/tools/inputs.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "gst/core/text.hpp"
#include "gst/tools/codecs.hpp"

namespace cudatensor::gst {
namespace {

namespace fs = std::filesystem;

// The file at the end of all links; none if there is no such file.
std::optional<std::pair<dev_t, ino_t>> identity_of(const fs::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
}

std::vector<std::string> pictures_in_folder(const fs::path& folder) {
  std::vector<std::string> pictures;
  std::error_code cause;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, cause)) {
    const std::string name = entry.path().filename();
    std::error_code left_to_the_decoder;
    if (!name.starts_with('.') && is_picture_name(name) && !entry.is_directory(left_to_the_decoder))
      pictures.push_back(entry.path());
  }
  require(!cause, "cannot read ", folder.string(), ": ", cause.message());
  require(!pictures.empty(), "there are no pictures in ", folder.string(),
          "; for those in its subfolders, give a .txt list");
  std::ranges::sort(pictures);
  return pictures;
}

// People write names as seen from the list, and `find` as seen from the working directory.
std::string locate(const std::string& name, const fs::path& list) {
  const fs::path beside_list = list.parent_path() / name;
  const auto there = identity_of(beside_list);
  const auto here = identity_of(name);
  require(!there || !here || there == here, list.string(), " names ", name,
          ", which is one file beside the list and another in the working directory; run the "
          "command in the list's folder, or list full paths");
  return here ? name : beside_list.string();
}

std::vector<std::string> pictures_in_list(const fs::path& list) {
  std::vector<std::string> pictures = read_lines(list);
  require(!pictures.empty(), list.string(), " names no pictures");
  for (std::string& name : pictures) name = locate(name, list);
  return pictures;
}

}  // namespace

Inputs::Inputs(const std::string& path) {
  std::error_code cause;
  const bool is_folder = fs::is_directory(path, cause);
  require(!cause, "cannot read ", path, ": ", cause.message());
  pictures_ = is_folder                      ? pictures_in_folder(path)
              : extension_of(path) == ".txt" ? pictures_in_list(path)
                                             : std::vector{path};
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
