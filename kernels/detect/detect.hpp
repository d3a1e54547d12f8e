// From a detector's raw outputs to its objects: decoding, suppression, and the way to the frame.
#pragma once

#include <optional>
#include <vector>

#include "kernels/resize/placement.hpp"
#include "tensor/any_tensor.hpp"
#include "tensor/stream.hpp"

namespace cudatensor {

/// Suppression looks at no more candidates of a frame than this, the best ones.
inline constexpr int kMaxCandidates = 30'000;

enum class BoxCoding {
  corners,  ///< Left, top, right and bottom.
  center,   ///< The centre's x and y, the width and the height.
  grid,     ///< The centre's offset from its cell, and the logarithm of the size, both in strides.
};

enum class Scoring {
  best_class,  ///< An anchor's greatest score, as it is.
  softmax,     ///< The same of the logits' softmax, in which the last class stands for none.
  all_pairs,   ///< The sigmoid of each logit. An anchor is a candidate once for each class.
};

/// A detector's outputs for N frames, A anchors and C classes, as views with any strides.
struct Head {
  AnyConstTensor boxes;                      ///< [N,A,4]
  AnyConstTensor scores;                     ///< [N,A,C], of a floating-point type.
  std::optional<AnyConstTensor> objectness;  ///< [N,A], by which the scores are multiplied.
  std::optional<AnyConstTensor> classes;     ///< [N,A], for a head that has picked them; C is 1.
  BoxCoding coding = BoxCoding::corners;
  Scoring scoring = Scoring::best_class;
  Size image;  ///< For `grid`: the anchors are its cells of 8, 16 and 32 pixels, each row by row.
};

/// The number of cells that cover an image, at strides that double from `first` to `last`.
int64_t count_cells(const Size& image, int first = 8, int last = 32);

/// Where a frame's boxes go once they are chosen.
struct BoxMapping {
  Affine to_frame = {1, 0, 0, 0, 1, 0};  ///< It may scale, shift, mirror and transpose.
  Size clip;                             ///< Without a size, boxes are not clipped.
};

struct DetectOptions {
  float min_score = 0.25F;   ///< A score must be greater.
  std::optional<float> iou;  ///< A box is dropped if it overlaps a better kept one by more.
  bool agnostic = false;     ///< Whether boxes of different classes suppress one another.
  /// Ascending, in the stream's memory. If it is given, candidates of other classes are dropped.
  std::optional<Tensor<const int32_t, 1>> classes;
};

/// Dense views. A frame's objects come first, best score first, and zeros follow them.
struct Detections {
  Tensor<int32_t, 1> count;    ///< [N]
  Tensor<float, 3> boxes;      ///< [N,K,4]: left, top, right and bottom.
  Tensor<float, 2> scores;     ///< [N,K]
  Tensor<int32_t, 2> classes;  ///< [N,K]
};

/// Finds the best K objects of each frame. Suppression is greedy and exact, in float32, on the
/// boxes as they are decoded. The lower anchor wins a tie, and then the lower class. A candidate
/// whose box or score is not finite is dropped. `mappings` has one entry for each frame.
void detect(const Head& head, const std::vector<BoxMapping>& mappings, const Detections& found,
            const DetectOptions& options, const Stream& stream);

}  // namespace cudatensor
