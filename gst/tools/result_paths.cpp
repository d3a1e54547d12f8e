#include "gst/tools/result_paths.hpp"

#include <climits>
#include <filesystem>
#include <unordered_map>

#include "gst/core/ref.hpp"

namespace cudatensor::gst {
namespace {

namespace fs = std::filesystem;

Encoding required_encoding(const std::string& path) {
  if (const auto encoding = encoding_for(path)) return *encoding;
  throw InvalidArgument(concat("cannot write ", path, ": the name must end in .jpg or .png"));
}

// The stem gives way, by whole characters, where the name would be too long for a file system.
fs::path fitting_name(std::string stem, const std::string& ending) {
  if (stem.size() + ending.size() > NAME_MAX) {
    const char* end = g_utf8_find_prev_char(stem.c_str(), &stem[NAME_MAX - ending.size() + 1]);
    stem.resize(end != nullptr ? end - stem.c_str() : 1);
  }
  return stem + ending;
}

fs::path natural_name(const std::string& picture, const std::string& format) {
  fs::path name = fs::path(picture).filename();
  if (name.empty()) name = "unnamed";  // A list may name a folder.
  if (format.empty() && encoding_for(name)) return name;
  return fitting_name(name.stem(), '.' + (format.empty() ? "png" : format));
}

// Memory cards and shared drives do not tell upper case from lower.
std::string folded(const fs::path& name) { return take_string(g_ascii_strdown(name.c_str(), -1)); }

std::vector<ResultPath> paths_in_folder(const std::vector<std::string>& pictures,
                                        const fs::path& folder, const std::string& format) {
  // All natural names are reserved first, so that a numbered one takes none of them.
  std::unordered_map<std::string, int> uses;
  for (const std::string& picture : pictures) uses[folded(natural_name(picture, format))] = 0;

  std::vector<ResultPath> paths;
  for (const std::string& picture : pictures) {
    const fs::path natural = natural_name(picture, format);
    fs::path name = natural;
    int& number = uses[folded(natural)];
    if (number == 0) {
      number = 1;
    } else {
      do {
        name = fitting_name(natural.stem(), concat('-', ++number, natural.extension().string()));
      } while (uses.contains(folded(name)));
    }
    paths.push_back({folder / name, required_encoding(name), name != natural});
  }
  return paths;
}

}  // namespace

std::vector<ResultPath> result_paths(const std::vector<std::string>& pictures,
                                     const Settings& settings) {
  const std::string& output = settings.output;
  if (!is_picture_name(output) || fs::is_directory(output))
    return paths_in_folder(pictures, output, settings.format);

  require(pictures.size() == 1, "there are ", pictures.size(), " pictures, and ", output,
          " holds one; give a folder or a .npy file");
  return {{output, required_encoding(output)}};
}

}  // namespace cudatensor::gst
