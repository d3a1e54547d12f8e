#pragma once

#include <gst/gst.h>

#include <optional>
#include <span>
#include <string>

namespace cudatensor::gst {

/// What the command line says, apart from the element's properties.
struct Settings {
  /// Sets the properties of `cudaresize` too. None if --help or --version was asked for and
  /// printed. Throws InvalidArgument if the command line is wrong.
  static std::optional<Settings> parse(std::span<char*> arguments, GstElement* cudaresize);

  bool writes_npy() const;

  std::string input;
  std::string output;
  int batch_size = 16;
  int quality = 95;
  std::string format;  ///< An extension without its dot. Empty: by each picture's name.
};

}  // namespace cudatensor::gst
