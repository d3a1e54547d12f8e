#pragma once

#include <gst/gst.h>

#include <optional>
#include <span>
#include <string>

namespace cudatensor::gst {

/// What the command line says, apart from the elements' properties.
struct Settings {
  /// Sets the properties of the two elements too. None if --help or --version was asked for and
  /// printed. Throws InvalidArgument if the command line is wrong.
  static std::optional<Settings> parse(std::span<char*> arguments, GstElement* cudafilesrc,
                                       GstElement* cudaresize);

  bool writes_npy() const;

  std::string input;
  std::string output;
  int batch_size = 16;
  int quality = 95;
  bool samples = false;  ///< A sampling option was given.
  std::string format;    ///< An extension without its dot. Empty: by each picture's name.
};

}  // namespace cudatensor::gst
