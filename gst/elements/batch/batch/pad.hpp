#pragma once

#include <optional>
#include <string>

#include "gst/elements/base/configured.hpp"
#include "gst/elements/batch/batch/inlet.hpp"

namespace cudatensor::gst {

struct BatchPadSettings {
  std::string source_name;
  double max_rate = 0;

  static void describe(PropertyTable<BatchPadSettings>& table) {
    table.add("source-name", &BatchPadSettings::source_name,
              "The name in this source's slots (default: its URI without the password)");
    table.add("max-rate", &BatchPadSettings::max_rate,
              "The most frames a second to take from this source (0: the element's max-rate)");
    table.range(0);
  }
};

/// The C++ side of one of cudabatch's sink pads.
class BatchPad final : public Configured<BatchPadSettings> {
 public:
  static GType type();
  static BatchPad& of(gpointer pad);

  /// Lets `sink_0::source-name=...` reach an element's sink pads.
  static void add_child_proxy(GType element_type);

  /// Set before the pad is added to its element.
  std::optional<BatchInlet> inlet;
};

}  // namespace cudatensor::gst
