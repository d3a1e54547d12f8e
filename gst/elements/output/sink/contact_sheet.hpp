#pragma once

#include <string>
#include <vector>

#include "gst/core/shared_tensor.hpp"

namespace cudatensor::gst {

/// A grid of what a model sees, with the normalisation undone. Of a long stream it keeps slots at
/// even steps, so its memory is bounded.
class ContactSheet {
 public:
  /// Takes the valid slots. Throws unless the tensor is an image of RGB, BGR or gray.
  void add(const SharedTensor& image);

  /// Empty if nothing was added.
  std::string png() const;

 private:
  struct Cell {
    Size size;
    std::vector<uint8_t> rgb;
  };

  static Cell make_cell(const SharedTensor& image, int64_t slot);
  bool is_overfull() const;

  std::vector<Cell> cells_;
  Size largest_;
  int64_t seen_ = 0;
  int64_t step_ = 1;  // Every this many slots, one is kept.
};

}  // namespace cudatensor::gst
