// A URI, taken apart so that its password goes only where it is needed.
#pragma once

#include <string>

namespace cudatensor::gst {

struct Address {
  /// From a URI or a path. Unless it `is_live`, a URL is a file too. Throws if it is empty.
  explicit Address(const std::string& given, bool is_live = true);

  bool is_camera() const { return is_live_ && !uri.starts_with("file:"); }
  bool is_rtsp() const { return uri.starts_with("rtsp"); }
  bool is_http() const { return uri.starts_with("http"); }

  /// Empty unless it is a file on this machine.
  std::string path() const;

  /// What another element wrote, made fit to be shown.
  std::string censor(std::string text) const;

  std::string uri;   ///< For RTSP and HTTP, without `user` and `password`.
  std::string name;  ///< With no password anywhere.
  std::string user;
  std::string password;

 private:
  bool is_live_;
};

}  // namespace cudatensor::gst
