#include "gst/elements/sources/filesrc/listing.hpp"

#include <glob.h>

#include <algorithm>
#include <span>

#include "gst/core/file_names.hpp"
#include "gst/core/text.hpp"
#include "tensor/error.hpp"

namespace cudatensor::gst {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<std::string>;

// Gives `take` what is not hidden in a folder, and if `recursive` in the folders below it.
template <class Take>
void walk(const fs::path& folder, bool recursive, std::vector<fs::path> above, const Take& take) {
  std::error_code cause;
  above.push_back(fs::canonical(folder, cause));
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, cause)) {
    if (entry.path().filename().string().starts_with('.')) continue;
    std::error_code left_to_the_reader;
    const bool is_folder = entry.is_directory(left_to_the_reader);
    const bool leads_back =
        is_folder && std::ranges::count(above, fs::canonical(entry, left_to_the_reader)) > 0;
    if (leads_back) continue;
    take(entry.path(), is_folder);
    if (is_folder && recursive) walk(entry.path(), true, above, take);
  }
  require(!cause || above.size() > 1, "cannot read ", folder.string(), ": ", cause.message());
  if (cause) take(folder, std::nullopt);
}

Paths in_folder(const std::string& folder, bool recursive) {
  Paths files;
  // A folder that cannot be read is listed, so that it fails as a file does.
  walk(folder, recursive, {}, [&](const fs::path& path, std::optional<bool> is_folder) {
    if (!is_folder || (!*is_folder && (is_picture_name(path) || is_video_name(path))))
      files.push_back(path);
  });
  require(!files.empty(), "there are no pictures in ", folder, ", and no videos",
          recursive ? "" : "; for those in its subfolders, set recursive");
  return files;
}

// A folder's name ends in a slash.
Paths matching(const std::string& pattern) {
  Paths paths;
  if (const size_t at = ('/' + pattern).find("/**/"); at != std::string::npos) {
    const auto look_in = [&](const std::string& folder) {
      std::string literal;
      for (const char letter : folder) literal += concat(letter == '/' ? "" : "\\", letter);
      std::ranges::move(matching(literal + pattern.substr(at + 3)), std::back_inserter(paths));
    };
    for (const std::string& top : at > 0 ? matching(pattern.substr(0, at)) : Paths{""}) {
      look_in(top);
      walk(top.empty() ? "." : top, true, {},
           [&](const fs::path& path, std::optional<bool> is_folder) {
             if (is_folder == true) look_in(path.string().substr(top.empty() ? 2 : 0) + '/');
           });
    }
    return paths;
  }
  glob_t found{};
  if (glob(pattern.c_str(), GLOB_BRACE | GLOB_TILDE | GLOB_MARK | GLOB_NOSORT, nullptr, &found) ==
      0)
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

// People write names as seen from the list, and `find` as seen from the working directory.
std::string locate(const std::string& name, const fs::path& list) {
  const fs::path beside_list = list.parent_path() / name;
  std::error_code absent;
  if (beside_list == name || !fs::exists(name, absent)) return beside_list;
  require(!fs::exists(beside_list, absent) || fs::equivalent(beside_list, name, absent),
          list.string(), " names ", name,
          ", which is one file beside the list and another in the working directory; run the "
          "command in the list's folder, or list full paths");
  return name;
}

Paths in_list(const std::string& list) {
  Paths files = read_lines(list);
  require(!files.empty(), list, " names no pictures or videos");
  for (std::string& name : files) name = locate(name, list);
  return files;
}

}  // namespace

Paths list_files(const std::string& location, bool recursive) {
  require(!location.empty(),
          "location is not set; give it a file, a folder, a glob or a .txt list");
  std::error_code cause;
  const bool is_folder = fs::is_directory(location, cause);
  if (!cause && !is_folder)
    return extension_of(location) == ".txt" ? in_list(location) : Paths{location};

  require(is_folder || location.find_first_of("*?[{") != std::string::npos, "cannot read ",
          without_password(location), ": ", cause.message());
  Paths files = is_folder ? in_folder(location, recursive) : matching(location);
  if (!is_folder) std::erase_if(files, [](const std::string& path) { return path.ends_with('/'); });
  require(!files.empty(), "no file matches ", without_password(location));
  std::ranges::sort(files);
  files.erase(std::unique(files.begin(), files.end()), files.end());
  return files;
}

}  // namespace cudatensor::gst
