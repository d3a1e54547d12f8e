#pragma once

#include <string>

namespace cudatensor::gst {

/// The file descriptors that a source is going to open. GLib ends the process when it cannot get
/// one, so a source that would not fit must be refused before it tries.
class DescriptorClaim {
 public:
  /// Raises the process's soft limit if it must. Throws, naming the limit, if that is not enough.
  DescriptorClaim(int count, const std::string& source);
  DescriptorClaim(const DescriptorClaim&) = delete;
  DescriptorClaim& operator=(const DescriptorClaim&) = delete;
  ~DescriptorClaim();

  /// Says whether all of them are known to be open.
  void set_open(bool is_open);

 private:
  int count_;
  bool is_open_ = false;
};

}  // namespace cudatensor::gst
