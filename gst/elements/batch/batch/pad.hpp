#pragma once

#include <condition_variable>
#include <optional>
#include <string>

#include "gst/elements/base/input.hpp"
#include "gst/elements/base/properties.hpp"

namespace cudatensor::gst {

struct BatchPadSettings {
  std::string source_name;
  double max_rate = 0;

  static void describe(PropertyTable<BatchPadSettings>& table) {
    table.add("source-name", &BatchPadSettings::source_name,
              "The name in this source's slots (default: its URI without the password)");
    table.add("max-rate", &BatchPadSettings::max_rate,
              "The most frames a second to take from this source (0: the element's max-rate)");
  }
};

/// Picks frames so that on average no more than a given number a second pass.
class Thinner {
 public:
  /// A `rate` of 0 lets all pass.
  bool passes(GstClockTime time, double rate);

 private:
  std::optional<double> due_;  // In seconds.
};

/// The C++ side of one of cudabatch's sink pads.
class BatchPad : public Configured<BatchPadSettings> {
 public:
  static GType type();
  static BatchPad& of(gpointer pad);

  /// Lets `sink_0::source-name=...` reach an element's sink pads.
  static void add_child_proxy(GType element_type);

  explicit BatchPad(GstPad* own) : pad(own), input(own) {}

  /// As if nothing had arrived yet. Its streaming thread must not be running.
  void reset();

  GstPad* const pad;
  int id = 0;

  // Used on the pad's streaming thread only.
  InputStream input;
  Thinner thinner;
  bool has_thinned = false;  ///< Since the last frame that passed.
  bool has_asked_if_live = false;

  // Guarded by the element's lock.
  bool flushing = true;
  bool waits_for_room = false;
  std::condition_variable_any room;
  struct State {
    bool awaits_flush = false;  ///< A flushing seek has gone upstream.
    bool ended = false;
    bool stalled = false;
    std::optional<bool> is_live;
    GstClockTime last_arrival = 0;
    std::shared_ptr<const std::string> name;
    uint64_t received = 0;
    uint64_t dropped = 0;
  } state;
};

}  // namespace cudatensor::gst
