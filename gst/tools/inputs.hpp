#pragma once

#include <sys/types.h>

#include <set>
#include <string>
#include <vector>

namespace cudatensor::gst {

/// The files that a run reads.
class Inputs {
 public:
  /// `path` is a picture, a folder or a .txt list. Throws if it gives no pictures at all.
  explicit Inputs(const std::string& path);

  /// In the list's order, or for a folder by name. They need not exist.
  const std::vector<std::string>& pictures() const { return pictures_; }

  /// Throws if `output` is one of the pictures or their list, under whatever name.
  void protect_from(const std::string& output) const;

 private:
  std::vector<std::string> pictures_;
  std::set<std::pair<dev_t, ino_t>> files_;
};

}  // namespace cudatensor::gst
