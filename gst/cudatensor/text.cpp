#include "gst/cudatensor/text.hpp"

#include <glib.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "tensor/error.hpp"

namespace cudatensor::gst {
namespace {

std::vector<std::string> split(std::string_view text, const char* separators) {
  const std::unique_ptr<gchar*, decltype(&g_strfreev)> parts(
      g_strsplit_set(std::string(text).c_str(), separators, -1), g_strfreev);
  std::vector<std::string> trimmed;
  for (gchar** part = parts.get(); *part != nullptr; ++part)
    trimmed.emplace_back(g_strstrip(*part));
  return trimmed;
}

}  // namespace

std::vector<std::string> split_list(std::string_view text, const char* separator) {
  return split(text, separator);
}

std::vector<double> parse_numbers(const char* property, std::string_view text) {
  std::vector<double> numbers;
  for (const std::string& part : split_list(text)) {
    char* end = nullptr;
    numbers.push_back(g_ascii_strtod(part.c_str(), &end));
    require(!part.empty() && *end == '\0' && std::isfinite(numbers.back()), property, " is \"",
            text, "\", in which \"", part, "\" is not a finite number");
  }
  return numbers;
}

std::vector<std::string> read_lines(const std::string& path) {
  g_autofree gchar* contents = nullptr;
  g_autoptr(GError) error = nullptr;
  gsize size = 0;
  if (!g_file_get_contents(path.c_str(), &contents, &size, &error)) throw FileError(error->message);

  const gchar* invalid = nullptr;
  if (!g_utf8_validate_len(contents, size, &invalid)) {
    const auto line = 1 + std::count(static_cast<const gchar*>(contents), invalid, '\n');
    throw FileError(
        concat("line ", line, " of ", path, " is not UTF-8 text; save the file as UTF-8"));
  }
  std::string_view text(contents, size);
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::vector<std::string> lines = split(text, "\r\n");
  std::erase(lines, "");
  return lines;
}

}  // namespace cudatensor::gst
