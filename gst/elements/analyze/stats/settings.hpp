// The properties of cudatensorstats, and what they ask of the kernels.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gst/elements/analyze/analyzer.hpp"
#include "kernels/reduce/histogram.hpp"

namespace cudatensor::gst {

struct StatsSettings : AnalyzerSettings {
  StatsSettings() { tensor_id = "stats"; }

  int axis = 1;
  int histogram_bins = 0;
  std::string histogram_range;
  bool sharpness = false;
  bool motion = false;
  double motion_threshold = 0.1;
  std::string mask;

  static void describe(PropertyTable<StatsSettings>& table);
  void check() const;

  /// Throws, naming the property, if one is set that `tensor`, which is no image, cannot serve.
  void check_for_plain(const SharedTensor& tensor) const;
};

/// The settings, checked and parsed.
struct StatsRecipe {
  std::optional<HistogramRange> histogram_range;
  double motion_threshold = 0;
  std::vector<Rect> mask;

  /// Throws, naming the property and its value, if one is wrong.
  static StatsRecipe from(const StatsSettings& settings);

  /// Of each slot of an image of this size.
  std::vector<Coverage> coverage(const std::vector<Slot>& slots, const Size& size) const;

  std::vector<HistogramRange> histogram_ranges(const ImageInfo& image, int64_t channels) const;
  std::vector<double> motion_thresholds(const ImageInfo& image, int64_t channels) const;
};

}  // namespace cudatensor::gst
