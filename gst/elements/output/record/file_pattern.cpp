#include "gst/elements/output/record/file_pattern.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "gst/elements/base/events.hpp"
#include "tensor/error.hpp"

namespace cudatensor::gst {
namespace {

// One part of a path that any file system takes. The end of a long name is kept, as that is where
// URIs differ.
std::string as_file_name(const std::string& name) {
  constexpr size_t kMostBytes = 120;
  const std::string text = take_string(g_utf8_make_valid(name.data(), std::ssize(name)));
  const char* start = text.c_str();
  while (std::strlen(start) > kMostBytes) start = g_utf8_next_char(start);
  std::string safe = start;
  std::ranges::replace_if(
      safe,
      [](char letter) {
        return g_ascii_iscntrl(letter) || std::strchr("/\\:*?\"<>|", letter) != nullptr;
      },
      '_');
  safe.resize(std::max<size_t>(safe.size(), 1), '_');
  if (safe[0] == '.' || safe[0] == '-') safe[0] = '_';
  return safe;
}

}  // namespace

std::string fill_in(const std::string& pattern, const Slot& frame, const std::string& event) {
  std::string path;
  for (size_t at = 0; at < pattern.size();) {
    const size_t end = pattern[at] == '{' ? pattern.find('}', at) : std::string::npos;
    if (end == std::string::npos) {
      path += pattern[at++];
      continue;
    }
    const std::string field = pattern.substr(at, end + 1 - at);
    at = end + 1;
    if (field == "{name}") {
      path += as_file_name(frame.name ? *frame.name : concat("source-", frame.source));
    } else if (field == "{time}") {
      std::ranges::replace_copy(iso_8601(frame.time), std::back_inserter(path), ':', '-');
    } else {
      require(field == "{event}", "location holds ", field,
              "; it takes {name}, {time} and {event}");
      path += event;
    }
  }
  return path;
}

std::unique_ptr<OutputFile> NewFiles::create(const std::string& path) {
  const std::filesystem::path wanted = path;
  std::error_code cause;
  if (wanted.has_parent_path()) std::filesystem::create_directories(wanted.parent_path(), cause);
  if (cause)
    throw FileError(
        concat("cannot make the folder ", wanted.parent_path().string(), ": ", cause.message()));
  if (std::exchange(last_path_, path) != path) last_number_ = 0;
  for (;;) {
    const std::string extension = wanted.extension();
    const std::string own =
        ++last_number_ == 1
            ? path
            : concat(path.substr(0, path.size() - extension.size()), '-', last_number_, extension);
    const int file = open(own.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0 && errno != EEXIST) --last_number_;
    if (file >= 0 || errno != EEXIST) return std::make_unique<OutputFile>(own, file);
  }
}

}  // namespace cudatensor::gst
