// What a model takes and gives.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "gst/elements/base/model_queries.hpp"

namespace cudatensor::gst {

struct Port {
  std::string name;
  DType dtype;
  Shape shape;  ///< A free size is negative. With no axes, it is a scalar or of any shape.
  bool is_bool = false;

  /// Whether it takes this type, whatever the number of rows.
  bool takes_rows_of(const TensorType& type) const;

  friend bool operator==(const Port&, const Port&) = default;
  friend std::ostream& operator<<(std::ostream& out, const Port& port);
};

struct Signature {
  static constexpr std::string_view kMask = "pixel_mask";
  static constexpr std::string_view kSizes = "orig_target_sizes";

  std::string path;
  std::vector<Port> inputs;  ///< The first is the one that the element's `tensor` goes to.
  std::vector<Port> outputs;
  std::map<std::string, std::string> metadata;

  const Port& main() const { return inputs.front(); }

  /// None if it is free.
  std::optional<int64_t> batch_size() const;

  /// None unless the main input is an image that cudaresize can make.
  std::optional<ModelInput> image() const;

  /// Throws unless it takes what `running` is given. `fed` is its main input, once that is known.
  void check_can_replace(const Signature& running, const std::optional<TensorType>& fed) const;
};

}  // namespace cudatensor::gst
