#include "gst/tools/result_paths.hpp"

#include <filesystem>
#include <unordered_map>

namespace cudatensor::gst {
namespace {

namespace fs = std::filesystem;

Encoding required_encoding(const std::string& path) {
  if (const auto encoding = encoding_for(path)) return *encoding;
  throw InvalidArgument(concat("cannot write ", path, ": the name must end in .jpg or .png"));
}

fs::path natural_name(const std::string& picture, const std::string& format) {
  fs::path name = fs::path(picture).filename();
  if (name.empty()) name = "unnamed";  // A list may name a folder.
  if (!format.empty()) return name.replace_extension(format);
  return encoding_for(name) ? name : name.replace_extension("png");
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
        name = concat(natural.stem().string(), '-', ++number, natural.extension().string());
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
