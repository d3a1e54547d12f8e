// What a file's name says of it. Its contents decide how it is read.
#pragma once

#include <filesystem>
#include <set>

#include "gst/core/ref.hpp"

namespace cudatensor::gst {

/// In lower case, with its dot.
inline std::string extension_of(const std::string& path) {
  return take_string(g_ascii_strdown(std::filesystem::path(path).extension().c_str(), -1));
}

/// Be it of a kind that cannot be read.
inline bool is_picture_name(const std::string& path) {
  static const std::set<std::string> extensions = {
      ".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg",
      ".jxl",  ".mpo", ".pbm", ".pgm",  ".png",  ".pnm",  ".ppm", ".tif", ".tiff", ".webp"};
  return extensions.contains(extension_of(path));
}

inline bool is_video_name(const std::string& path) {
  static const std::set<std::string> extensions = {
      ".264",  ".265",  ".3g2", ".3gp", ".apng", ".asf", ".avi", ".dav",   ".dv",   ".flv", ".h264",
      ".h265", ".hevc", ".ivf", ".m2t", ".m2ts", ".m2v", ".m4v", ".mjpeg", ".mjpg", ".mkv", ".mov",
      ".mp4",  ".mpeg", ".mpg", ".mts", ".mxf",  ".ogv", ".ts",  ".vob",   ".webm", ".wmv", ".y4m"};
  return extensions.contains(extension_of(path));
}

}  // namespace cudatensor::gst
