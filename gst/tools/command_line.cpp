#include "gst/tools/command_line.hpp"

#include <getopt.h>

#include <algorithm>

#include "gst/core/ref.hpp"
#include "tensor/error.hpp"

namespace cudatensor::gst {
namespace {

// The table as getopt_long() takes it.
struct Grammar {
  explicit Grammar(std::span<const Option> options) {
    constexpr int kPastLetters = 256;
    for (const Option& entry : options) {
      const bool is_switch = entry.value_hint.empty();
      const int code = entry.letter != 0 ? entry.letter : kPastLetters + std::ssize(codes);
      codes.push_back(code);
      if (entry.letter != 0) letters += concat(entry.letter, is_switch ? "" : ":");
      for (const std::string* name : {&entry.name, &entry.alias}) {
        if (name->empty()) continue;
        names.push_back(
            {name->c_str(), is_switch ? optional_argument : required_argument, nullptr, code});
      }
    }
    names.push_back({});
  }

  std::string letters = "+:";  // Keep the words' order, and print no errors.
  std::vector<option> names;
  std::vector<int> codes;
};

// getopt() would take the value of "-w=640" to be "=640".
std::vector<std::string> split_short_assignments(std::span<char*> arguments) {
  std::vector<std::string> words;
  for (const std::string_view word : arguments) {
    const bool assigns = word.size() > 2 && word[0] == '-' && word[2] == '=';
    words.emplace_back(assigns ? word.substr(0, 2) : word);
    if (assigns) words.emplace_back(word.substr(3));
  }
  return words;
}

std::string wrap(const std::string& text) {
  constexpr std::string_view kIndent = "\n     ";
  constexpr size_t kColumns = 80;
  std::istringstream words(text);
  std::string lines(kIndent);
  for (std::string word; words >> word;) {
    if (lines.size() - lines.rfind('\n') + word.size() > kColumns) lines += kIndent;
    lines += ' ' + word;
  }
  return lines;
}

std::string value_hint(GParamSpec* property) {
  if (G_IS_PARAM_SPEC_BOOLEAN(property)) return "";
  if (G_IS_PARAM_SPEC_STRING(property)) return "NUMBERS";
  if (G_IS_PARAM_SPEC_DOUBLE(property)) return "NUMBER";
  if (!G_IS_PARAM_SPEC_ENUM(property)) return "INTEGER";
  const GEnumClass* type = G_PARAM_SPEC_ENUM(property)->enum_class;
  std::string choices;
  for (const GEnumValue& choice : std::span(type->values, type->n_values))
    choices += concat(choices.empty() ? "" : "|", choice.value_nick);
  return choices;
}

std::string default_text(GParamSpec* property) {
  const GValue* value = g_param_spec_get_default_value(property);
  if (G_VALUE_HOLDS_DOUBLE(value)) return concat(g_value_get_double(value));
  if (G_VALUE_HOLDS_STRING(value) && g_value_get_string(value) == nullptr) return "none";
  return take_string(gst_value_serialize(value));
}

}  // namespace

void parse_command_line(std::span<char*> arguments, std::span<const Option> options) {
  const Grammar grammar(options);
  std::vector<std::string> words = split_short_assignments(arguments);
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  const auto argc = static_cast<int>(words.size());

  while (optind < argc) {
    const std::string& word = words[optind];
    const int code =
        getopt_long(argc, argv.data(), grammar.letters.c_str(), grammar.names.data(), nullptr);
    require(code != ':', word, " needs a value; see --help");
    const auto known = std::ranges::find(grammar.codes, code);
    require(known != grammar.codes.end(), '"', word, "\" is not an option; see --help");
    const char* value = optarg;
    // The command has no operands, so a plain word after a switch can only be its value.
    if (value == nullptr) value = optind < argc && argv[optind][0] != '-' ? argv[optind++] : "true";
    options[known - grammar.codes.begin()].take(value);
  }
}

std::string describe(std::span<const Option> options) {
  std::string text;
  for (const Option& entry : options) {
    text += concat("  ", entry.letter != 0 ? concat('-', entry.letter, ", ") : "", "--", entry.name,
                   entry.alias.empty() ? "" : ", --", entry.alias,
                   entry.value_hint.empty() ? "" : " ", entry.value_hint, wrap(entry.help), '\n');
  }
  return text;
}

Option property_option(GstElement* element, GParamSpec* property) {
  const std::string hint = value_hint(property);
  const auto set = [=](const std::string& text) {
    g_auto(GValue) value = G_VALUE_INIT;
    g_value_init(&value, property->value_type);
    require(!text.empty() && gst_value_deserialize(&value, text.c_str()), "--", property->name,
            " is \"", text, "\"; it takes ", hint.empty() ? "true|false" : hint);
    g_object_set_property(G_OBJECT(element), property->name, &value);
  };
  return {.name = property->name,
          .value_hint = hint,
          .help = concat(g_param_spec_get_blurb(property), ". Default: ", default_text(property)),
          .take = set};
}

}  // namespace cudatensor::gst
