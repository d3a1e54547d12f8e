// The text that users write: lists in properties, files with one entry a line, and names.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/resize/picture.hpp"

namespace cudatensor::gst {

/// The parts between separators, without the spaces around them. None for an empty text.
std::vector<std::string> split_list(std::string_view text, const char* separator = ",");

/// Throws, naming `property`, unless each part is a finite number.
std::vector<double> parse_numbers(const char* property, std::string_view text);

/// x,y,w,h. None unless they are whole numbers within the limit on a side, and w and h above 0.
std::optional<Rect> parse_rect(const char* property, std::string_view text);

/// A UTF-8 file, without a BOM. Throws FileError if it cannot be read or is not text.
std::string read_text(const std::string& path);

/// Its lines that are not blank, without the spaces around them.
std::vector<std::string> read_lines(const std::string& path);

/// The lines of a file of labels, which must have some. Null for an empty path.
std::shared_ptr<const std::vector<std::string>> read_labels(const std::string& path);

/// The URI with any password taken out, even if its scheme is mistyped or missing.
std::string without_password(std::string uri);

/// The same for each word of a message.
std::string without_passwords(std::string_view text);

/// One line of UTF-8, for a message or a log: control characters and stray bytes become \xNN.
std::string printable(std::string_view text);

}  // namespace cudatensor::gst
