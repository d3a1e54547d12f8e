#pragma once

#include <string>

#include "gst/elements/input.hpp"
#include "gst/elements/properties.hpp"

namespace cudatensor::gst {

struct BatchPadSettings {
  std::string source_name;

  static void describe(PropertyTable<BatchPadSettings>& table) {
    table.add("source-name", &BatchPadSettings::source_name,
              "The name in this source's slots (default: its URI without the password)");
  }
};

/// The C++ side of one of cudabatch's sink pads.
class BatchPad : public Configured<BatchPadSettings> {
 public:
  static GType type();
  static BatchPad& of(gpointer pad);

  /// Lets `sink_0::source-name=...` reach an element's sink pads.
  static void add_child_proxy(GType element_type);

  explicit BatchPad(GstPad* own) : pad(own), input(own) {}

  GstPad* const pad;
  int id = 0;
  InputStream input;  ///< Used on the pad's streaming thread only.

  // Guarded by the element's lock.
  bool flushing = true;
  bool awaits_flush = false;  ///< A flushing seek has gone upstream.
};

}  // namespace cudatensor::gst
