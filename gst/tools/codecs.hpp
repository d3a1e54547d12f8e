// The names of picture files, and writing them through GStreamer's encoders. Any thread may call
// these.
#pragma once

#include <optional>
#include <string>

#include "tensor/any_tensor.hpp"

namespace cudatensor::gst {

enum class Encoding { jpeg, png };

/// In lower case, with its dot.
std::string extension_of(const std::string& path);

/// Whether the name is that of a picture, be it of a kind that cannot be read.
bool is_picture_name(const std::string& path);

/// None if the name is not that of a kind of picture that can be written.
std::optional<Encoding> encoding_for(const std::string& path);

/// The bytes of a file. `pixels` is dense uint8 [H,W,C] on the host, in RGB or gray.
std::string encode(const AnyConstTensor& pixels, Encoding encoding, int jpeg_quality);

}  // namespace cudatensor::gst
