#include "gst/elements/sources/urisrc/address.hpp"

#include <algorithm>

#include "gst/core/ref.hpp"
#include "gst/core/text.hpp"
#include "tensor/error.hpp"

namespace cudatensor::gst {
namespace {

constexpr size_t kNone = std::string::npos;

std::string as_uri(std::string given) {
  require(!given.empty(), "uri is not set; give it a file or a camera");
  for (const std::string_view start :
       {"/dev/video", "/dev/v4l/", "file:///dev/video", "file:///dev/v4l/"}) {
    if (given.starts_with(start)) return "v4l2://" + given.substr(given.find("/dev/"));
  }
  if (given.find("://") == kNone && !given.starts_with("file:")) {
    // A camera's mistyped URI would be shown as a path, with its password.
    const std::string shown = without_password(given);
    require(shown == given || g_file_test(given.c_str(), G_FILE_TEST_EXISTS), "cannot read ", shown,
            ": it is no file, and a camera's URI starts as rtsp:// does");
    return take_string(gst_filename_to_uri(given.c_str(), nullptr));
  }
  const auto scheme_end = std::find(given.begin(), given.end(), ':');
  std::transform(given.begin(), scheme_end, given.begin(), g_ascii_tolower);
  return given;
}

// A text that is not validly escaped is meant as it stands.
std::string unescaped(const std::string& text) {
  const std::string plain = take_string(g_uri_unescape_string(text.c_str(), nullptr));
  return plain.empty() ? text : plain;
}

// Where the @ before the host is. Passwords often hold an unescaped @, / or #.
size_t end_of_credentials(const std::string& after_scheme) {
  const bool starts_with_host =
      g_regex_match_simple(R"(^(\[[^\]]*\]|[^:@/?]*)(:\d+)?([/?]|$))", after_scheme.c_str(),
                           GRegexCompileFlags{}, GRegexMatchFlags{});
  if (starts_with_host) return kNone;
  const size_t query = after_scheme.find('?', after_scheme.find('/', after_scheme.find('@')));
  return after_scheme.rfind('@', query);
}

}  // namespace

Address::Address(const std::string& given, bool is_live)
    : uri(as_uri(given)), name(without_password(uri)), is_live_(is_live) {
  require(is_live || (!is_rtsp() && !uri.starts_with("v4l2:")), name,
          " is a camera, and live=false is for the URL of a file");
  if (!is_rtsp() && !is_http()) return;
  const size_t start = uri.find("://") + 3;
  const size_t length = end_of_credentials(uri.substr(start));
  if (length == kNone) return;
  const std::string credentials = uri.substr(start, length);
  const size_t colon = credentials.find(':');
  user = unescaped(credentials.substr(0, colon));
  if (colon != kNone) password = unescaped(credentials.substr(colon + 1));
  uri.erase(start, length + 1);
}

std::string Address::path() const {
  return take_string(g_filename_from_uri(uri.c_str(), nullptr, nullptr));
}

std::string Address::censor(std::string text) const {
  for (size_t at = text.find(uri); at != kNone; at = text.find(uri, at + name.size()))
    text.replace(at, uri.size(), name);
  // It may also be there in another form, as after a redirection.
  std::replace(text.begin(), text.end(), '\n', ' ');
  return printable(without_passwords(text));
}

}  // namespace cudatensor::gst
