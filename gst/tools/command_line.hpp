// A command's options as one table, from which come both the parser and the help.
#pragma once

#include <gst/gst.h>

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace cudatensor::gst {

struct Option {
  std::string name;
  std::string alias;  ///< A second long name.
  char letter = 0;
  /// How the help shows the value. Empty for a switch, whose value is "true" unless one follows.
  std::string value_hint;
  std::string help;
  std::function<void(const std::string& value)> take;
};

/// Throws InvalidArgument at the first word that is wrong.
void parse_command_line(std::span<char*> arguments, std::span<const Option> options);

std::string describe(std::span<const Option> options);

/// An option that sets a property of `element`, under the property's name.
Option property_option(GstElement* element, GParamSpec* property);

}  // namespace cudatensor::gst
