#pragma once

#include <string>
#include <vector>

#include "gst/tools/codecs.hpp"
#include "gst/tools/settings.hpp"

namespace cudatensor::gst {

struct ResultPath {
  std::string path;
  Encoding encoding;
  bool is_numbered = false;  ///< Because an earlier picture's result has its name.
};

/// Where each picture's result goes; no two go to the same place. Throws if the output is a
/// picture's name that cannot serve.
std::vector<ResultPath> result_paths(const std::vector<std::string>& pictures,
                                     const Settings& settings);

}  // namespace cudatensor::gst
