// What each of a model's inputs gets.
#pragma once

#include <span>

#include "gst/core/engine.hpp"
#include "gst/elements/analyze/infer/signature.hpp"
#include "gst/elements/base/input.hpp"

namespace cudatensor::gst {

struct FeedType {
  TensorType type;
  bool has_slots;  ///< The type is then that of one row. Otherwise each run gets the whole tensor.

  friend bool operator==(const FeedType&, const FeedType&) = default;
};

/// The inputs' types as they are known before the first buffer. None if any is not.
std::optional<std::vector<FeedType>> foresee_feeds(const Signature& model, const Size& image);

/// One buffer's inputs.
class Feeds {
 public:
  /// Throws, showing both sides, if an input is missing or does not fit.
  Feeds(const Signature& model, const Input& input, const std::string& tensor, Job& job);

  const SharedTensor& main() const { return main_; }
  const std::vector<FeedType>& types() const { return types_; }

  /// None unless the main input is an image.
  const std::optional<Size>& image() const { return image_; }

  /// Writes the slots from `begin` up to `end` into the first rows of `inputs`.
  void fill(int64_t begin, int64_t end, std::span<const AnyTensor> inputs,
            const Stream& stream) const;

 private:
  void fill_mask(int64_t begin, const AnyTensor& mask, const Stream& stream) const;

  const Signature& model_;
  SharedTensor main_;
  std::optional<Size> image_;
  std::vector<FeedType> types_;
  std::vector<AnyConstTensor> sources_;  // Empty for the inputs that we make up.
};

}  // namespace cudatensor::gst
