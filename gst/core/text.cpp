#include "gst/core/text.hpp"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <memory>

#include "gst/core/ref.hpp"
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

// Stops soon after a null byte, since a video or a device that is named by mistake may be endless.
std::string read_while_text(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "re"), std::fclose);
  std::string contents;
  char block[4096];
  while (file) {
    const std::string_view read(block, std::fread(block, 1, sizeof(block), file.get()));
    if (std::ferror(file.get()) != 0) break;
    contents += read;
    if (read.empty() || read.find('\0') != std::string_view::npos) return contents;
  }
  throw FileError(concat("cannot read ", path, ": ", g_strerror(errno)));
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

std::optional<Rect> parse_rect(const char* property, std::string_view text) {
  const std::vector<double> n = parse_numbers(property, text);
  const auto is_pixel = [](double value) {
    return value >= 0 && value <= kMaxSide && value == std::floor(value);
  };
  if (n.size() != 4 || !std::all_of(n.begin(), n.end(), is_pixel) || n[2] == 0 || n[3] == 0)
    return std::nullopt;
  return Rect{static_cast<int>(n[0]), static_cast<int>(n[1]), static_cast<int>(n[2]),
              static_cast<int>(n[3])};
}

std::string read_text(const std::string& path) {
  const std::string contents = read_while_text(path);
  const gchar* invalid = nullptr;
  if (!g_utf8_validate_len(contents.data(), contents.size(), &invalid)) {
    const auto line = 1 + std::count(contents.data(), invalid, '\n');
    throw FileError(
        concat("line ", line, " of ", path, " is not UTF-8 text; save the file as UTF-8"));
  }
  std::string_view text = contents;
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  return std::string(text);
}

std::vector<std::string> read_lines(const std::string& path) {
  std::vector<std::string> lines = split(read_text(path), "\r\n");
  std::erase(lines, "");
  return lines;
}

std::shared_ptr<const std::vector<std::string>> read_labels(const std::string& path) {
  if (path.empty()) return nullptr;
  auto lines = std::make_shared<const std::vector<std::string>>(read_lines(path));
  if (lines->empty()) throw FileError(concat("the labels file ", path, " is empty"));
  return lines;
}

std::string without_password(std::string uri) {
  // By hand, because a parser refuses the unescaped characters that passwords often hold.
  if (uri.starts_with("file:") || (uri.starts_with('/') && !uri.starts_with("//"))) return uri;
  const size_t first_colon = uri.find(':');
  const bool has_scheme = first_colon != std::string::npos && uri[first_colon + 1] == '/' &&
                          uri.find(':', first_colon + 1) < uri.rfind('@');
  const bool is_whole = uri.find("://") == first_colon && first_colon != std::string::npos;
  // Many cameras take it as a parameter, in the query or even the path.
  static GRegex* const parameter =
      g_regex_new("(pas|pass|passwd|password|passphrase|pwd?|secret|token)=[^&]*",
                  GRegexCompileFlags(G_REGEX_CASELESS | G_REGEX_RAW), GRegexMatchFlags{}, nullptr);
  const size_t colon = has_scheme || is_whole ? uri.find(':', first_colon + 1) : first_colon;
  const size_t at = uri.rfind('@');
  if (at != std::string::npos && colon < at) uri.erase(colon, at - colon);
  return take_string(
      g_regex_replace(parameter, uri.c_str(), -1, 0, "\\1=", GRegexMatchFlags{}, nullptr));
}

std::string without_passwords(std::string_view text) {
  std::string censored;
  // A word starts after any spaces and opening quotes.
  for (size_t start = 0; (start = text.find_first_not_of(" \t\n\"'(")) != std::string_view::npos;) {
    const size_t end = std::min(text.find_first_of(" \t\n", start), text.size());
    censored += text.substr(0, start);
    censored += without_password(std::string(text.substr(start, end - start)));
    text.remove_prefix(end);
  }
  return censored += text;
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const gunichar character = g_utf8_get_char_validated(text.data(), std::ssize(text));
    const bool is_plain = g_unichar_validate(character) && !g_unichar_iscntrl(character);
    const size_t length = is_plain ? g_unichar_to_utf8(character, nullptr) : 1;
    shown += is_plain ? text.substr(0, length)
                      : take_string(g_strdup_printf("\\x%02x", static_cast<guchar>(text[0])));
    text.remove_prefix(length);
  }
  return shown;
}

}  // namespace cudatensor::gst
