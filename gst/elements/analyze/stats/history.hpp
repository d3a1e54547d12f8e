#pragma once

#include <optional>
#include <vector>

#include "gst/core/shared_tensor.hpp"
#include "gst/elements/base/per_source.hpp"
#include "kernels/reduce/measures.hpp"

namespace cudatensor::gst {

/// Keeps a copy of each source's last image, and measures motion against it. With regions it keeps
/// one for each, and a region continues that of the same id and rectangle in the frame before.
class MotionHistory {
 public:
  explicit MotionHistory(const Stream& stream) : stream_(stream), copies_(stream.device()) {}

  /// `images` is the valid slots of `tensor` as [N,C,H,W], readable on the stream.
  void measure(const SharedTensor& tensor, const AnyConstTensor& images,
               const std::vector<Coverage>& coverage, const std::vector<double>& thresholds,
               const Motion& results);

  void follow(GstEvent* event) { sources_.follow(event); }

 private:
  /// Two images can be compared if all of this is the same.
  struct View {
    std::optional<Region> region;
    std::optional<Size> frame_size;
    std::optional<Affine> to_frame;
    Coverage coverage;
    TensorType type;
    Layout layout;
    std::optional<Color> color;
    PerChannel low, high;

    friend bool operator==(const View&, const View&) = default;
  };

  struct Image {
    View view;
    const void* pixels;  ///< In the batch while that is measured, and from then on in `copy`.
    size_t slot;         ///< Of that batch.
    Allocation copy;
  };

  /// The regions of one frame can arrive in several buffers, so two frames are kept.
  struct Source {
    int64_t frame = -1;
    std::vector<Image> current;
    std::vector<Image> previous;
  };

  void copy_new(std::vector<Image>& images, std::vector<MotionLink>& links);

  Stream stream_;
  Pool copies_;
  PerSource<Source> sources_;
};

}  // namespace cudatensor::gst
