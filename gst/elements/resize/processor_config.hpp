#pragma once

#include "gst/elements/resize/settings.hpp"

namespace cudatensor::gst {

/// What a Hugging Face preprocessor_config.json does to a picture. Throws, naming the file and the
/// key, if cudaresize cannot do the same.
ResizeSettings read_processor_config(const std::string& path);

}  // namespace cudatensor::gst
