#include "gst/elements/objects/detect/names.hpp"

#include "gst/core/ref.hpp"

namespace cudatensor::gst {
namespace {

std::string group_of(const GMatchInfo* match, int number) {
  return take_string(g_match_info_fetch(match, number));
}

std::string without_escapes(const std::string& text) {
  static GRegex* const escape = g_regex_new(R"(\\(x\w{2}|u\w{4}|U\w{8}|.))", GRegexCompileFlags{},
                                            GRegexMatchFlags{}, nullptr);
  const auto replace = [](const GMatchInfo* match, GString* result, gpointer) noexcept -> gboolean {
    const std::string code = group_of(match, 1);
    guint64 letter = 0;
    if (g_ascii_string_to_unsigned(code.c_str() + 1, 16, 1, G_MAXUINT32, &letter, nullptr)) {
      g_string_append_unichar(result, g_unichar_validate(letter) ? letter : 0xfffd);
    } else {
      g_string_append(result, code == "n" ? "\n" : code == "t" ? "\t" : code.c_str());
    }
    return FALSE;
  };
  return take_string(g_regex_replace_eval(escape, text.c_str(), -1, 0, GRegexMatchFlags{}, replace,
                                          nullptr, nullptr));
}

}  // namespace

Labels class_names(const ModelNote& model) {
  // A quoted text, and perhaps a number before it.
  static GRegex* const entry =
      g_regex_new(R"((?:["']?(\d{1,6})["']?\s*:\s*)?(["'])((?:\\.|(?!\2).)*+)\2)",
                  GRegexCompileFlags{}, GRegexMatchFlags{}, nullptr);
  if (!model.metadata.contains("names")) return nullptr;
  const std::string text = take_string(g_utf8_make_valid(model.metadata.at("names").c_str(), -1));
  std::vector<std::string> names;
  g_autoptr(GMatchInfo) match = nullptr;
  for (g_regex_match(entry, text.c_str(), GRegexMatchFlags{}, &match); g_match_info_matches(match);
       g_match_info_next(match, nullptr)) {
    const std::string number = group_of(match, 1);
    const size_t place =
        number.empty() ? names.size() : g_ascii_strtoull(number.c_str(), nullptr, 10);
    names.resize(std::max(names.size(), place + 1));
    names[place] = without_escapes(group_of(match, 3));
  }
  return names.empty() ? nullptr
                       : std::make_shared<const std::vector<std::string>>(std::move(names));
}

}  // namespace cudatensor::gst
