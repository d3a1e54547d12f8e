// The text that users write: lists in properties, and files with one entry a line.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cudatensor::gst {

/// The parts between separators, without the spaces around them. None for an empty text.
std::vector<std::string> split_list(std::string_view text, const char* separator = ",");

/// Throws, naming `property`, unless each part is a finite number.
std::vector<double> parse_numbers(const char* property, std::string_view text);

/// The lines of a UTF-8 file that are not blank, without a BOM or the spaces around them. Throws
/// FileError if it cannot be read or is not text.
std::vector<std::string> read_lines(const std::string& path);

}  // namespace cudatensor::gst
