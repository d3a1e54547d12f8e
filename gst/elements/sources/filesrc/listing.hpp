#pragma once

#include <string>
#include <vector>

namespace cudatensor::gst {

/// The files that a file, a folder, a glob or a .txt list stands for: in the list's order, and else
/// by name. They need not be readable. Throws if there are none.
std::vector<std::string> list_files(const std::string& location, bool recursive);

}  // namespace cudatensor::gst
