// `frames` frames of `width` x `height` into images of `side` pixels square. Optional: `align`, of
// which each stride is a multiple; `cubic`; `turned`, which transposes; `bare`, which cuts the
// images down to the picture, so that they have no borders; `short_side`, as the property;
// `regions`, which cuts that many out of the frames. The last two are antialiased.
#pragma once

#include <set>

#include "bench/harness.hpp"
#include "kernels/resize/resize.hpp"

namespace cudatensor::bench {

class ResizeProblem {
 public:
  /// Planar RGB is stretched with antialiasing, and the other formats are letterboxed. Images of
  /// bytes are interleaved, and those of floats planar.
  ResizeProblem(Trial& trial, const PixelFormat& format);

  const std::vector<Frame>& frames() const { return frames_; }
  const AnyTensor& images() const { return images_; }
  const ResizeOptions& options() const { return options_; }
  Size image_size() const { return image_size_; }
  Rect content() const { return place(frames_[0], image_size_, options_.fit).content; }

  /// The input rows with a weight, and the output.
  int64_t floor_bytes() const;

  /// Whether an image of the first and of the last frame are within `levels` of the reference.
  bool is_within(double levels) const;

  /// For a peer with its own filter or rounding: runs `work` on a smooth picture, on which those
  /// matter little, and then puts the noise back.
  bool is_roughly_right(const std::function<void()>& work);

 private:
  std::set<int> checked_frames() const {
    return {0, static_cast<int>(planes_.size()) / kMaxPlanes - 1};
  }
  void fill(int frame, bool smooth);

  const Stream& stream_;
  Size image_size_;
  ResizeOptions options_;
  std::vector<Allocation> planes_;                 // kMaxPlanes for each frame.
  std::vector<std::vector<uint8_t>> host_planes_;  // Their bytes, for the frames checked.
  std::vector<Frame> frames_;
  Allocation output_;
  AnyTensor images_;
};

void npp_chain(Trial& trial);
void npp_batch_resize(Trial& trial);

}  // namespace cudatensor::bench
