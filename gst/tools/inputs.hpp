#pragma once

#include <sys/types.h>

#include <set>
#include <string>
#include <vector>

namespace cudatensor::gst {

/// The files that a run reads.
class Inputs {
 public:
  /// `path` is the file, folder, glob or list that stands for `files`.
  Inputs(const std::string& path, std::vector<std::string> files);

  /// Videos too. They need not exist.
  const std::vector<std::string>& pictures() const { return pictures_; }

  /// Throws if `output` is one of the pictures or their list, under whatever name.
  void protect_from(const std::string& output) const;

 private:
  std::vector<std::string> pictures_;
  std::set<std::pair<dev_t, ino_t>> files_;
};

}  // namespace cudatensor::gst
