#pragma once

#include <memory>

#include "gst/core/shared_tensor.hpp"
#include "gst/tools/console.hpp"
#include "gst/tools/inputs.hpp"
#include "gst/tools/settings.hpp"

namespace cudatensor::gst {

/// Where the results go: picture files, or one .npy file.
class Destination {
 public:
  /// Writes nothing yet. Throws if any result would overwrite an input.
  static std::unique_ptr<Destination> plan(const Settings& settings, const Inputs& inputs,
                                           const Console& console);

  virtual ~Destination() = default;

  /// A slot's `frame` is its picture's index among the inputs.
  virtual void write(const SharedTensor& images) = 0;
};

}  // namespace cudatensor::gst
