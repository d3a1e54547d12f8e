// Writes picture files through GStreamer's encoders. Any thread may call
// these.
#pragma once

#include <optional>
#include <string>

#include "gst/core/file_names.hpp"
#include "tensor/any_tensor.hpp"

namespace cudatensor::gst {

enum class Encoding { jpeg, png };

/// None if the name is not that of a kind of picture that can be written.
std::optional<Encoding> encoding_for(const std::string& path);

/// The bytes of a file. `pixels` is dense uint8 [H,W,C] on the host, in RGB or gray.
std::string encode(const AnyConstTensor& pixels, Encoding encoding, int jpeg_quality);

}  // namespace cudatensor::gst
