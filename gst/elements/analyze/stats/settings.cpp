#include "gst/elements/analyze/stats/settings.hpp"

#include <algorithm>

#include "gst/core/text.hpp"

namespace cudatensor::gst {
namespace {

std::optional<HistogramRange> parse_range(const std::string& text, int bins) {
  if (text.empty()) return std::nullopt;
  const std::vector<double> n = parse_numbers("histogram-range", text);
  require(n.size() == 2 && n[0] < n[1], "histogram-range is \"", text,
          "\"; give low,high with low below high");
  const HistogramRange range{n[0], n[1]};
  require(bins == 0 || range.can_hold(bins), "histogram-range is \"", text,
          "\", which float64 cannot cut into ", bins, " bins");
  return range;
}

std::vector<Rect> parse_mask(const std::string& text) {
  std::vector<Rect> mask;
  for (const std::string& part : split_list(text, ";")) {
    if (part.empty()) continue;
    const std::optional<Rect> rect = parse_rect("mask", part);
    require(rect.has_value(), "mask is \"", text,
            "\"; give rectangles x,y,w,h with \";\" between them, as whole ",
            "numbers up to the limit of ", kMaxSide, ", with w and h above 0");
    mask.push_back(*rect);
  }
  require(mask.size() <= kMaxHoles, "mask has ", mask.size(),
          " rectangles, more than the limit of ", kMaxHoles);
  return mask;
}

/// Black and white are stored rounded, perhaps just outside the range, and must still be counted.
std::vector<HistogramRange> value_ranges(const ImageInfo& image, int64_t channels) {
  require(channels <= std::ssize(image.low), "the image has ", channels,
          " channels, and a value range for only ", image.low.size());
  std::vector<HistogramRange> ranges;
  for (int64_t c = 0; c < channels; ++c) {
    const auto [low, high] = std::minmax(image.low[c], image.high[c]);
    ranges.push_back({.low = low, .high = high, .clamps = true});
  }
  return ranges;
}

}  // namespace

void StatsSettings::describe(PropertyTable<StatsSettings>& table) {
  using S = StatsSettings;
  AnalyzerSettings::describe(table);
  table.add("axis", &S::axis,
            "For a tensor that is not an image: reduce this axis and all after it");
  table.add("histogram-bins", &S::histogram_bins,
            "Attach a histogram with this many bins, up to 65536 (0: none)");
  table.range(0, kMaxBins);
  table.add("histogram-range", &S::histogram_range,
            "What the bins divide, as low,high (default: the image's value range)");
  table.add("sharpness", &S::sharpness, "Attach the variance of an image's Laplacian");
  table.add("motion", &S::motion,
            "Attach an image's mean absolute difference from the same source's previous frame, and "
            "the fraction of its pixels that changed");
  table.add("motion-threshold", &S::motion_threshold,
            "A pixel has changed if it differs by more than this fraction of the value range");
  table.range(0, 1);
  table.add("mask", &S::mask,
            "Rectangles of the frame to leave out of every result, as x,y,w,h;x,y,w,h in its own "
            "pixels");
}

void StatsSettings::check() const {
  AnalyzerSettings::check();
  StatsRecipe::from(*this);
}

void StatsSettings::check_for_plain(const SharedTensor& tensor) const {
  const auto refuse = [&](bool is_set, const auto&... setting) {
    require(!is_set, setting..., ", which needs an image, and the tensor ", tensor.type.dtype,
            tensor.type.shape, " is not one; measure video, or what cudaresize makes");
  };
  refuse(sharpness, "sharpness is true");
  refuse(motion, "motion is true");
  refuse(!mask.empty(), "mask is \"", mask, '"');
  require(histogram_bins == 0 || !histogram_range.empty(), "histogram-bins is ", histogram_bins,
          ", and the tensor ", tensor.type.dtype, tensor.type.shape,
          " is not an image, so it has no value range; set histogram-range");
}

StatsRecipe StatsRecipe::from(const StatsSettings& s) {
  return {parse_range(s.histogram_range, s.histogram_bins), s.motion_threshold, parse_mask(s.mask)};
}

std::vector<Coverage> StatsRecipe::coverage(const std::vector<Slot>& slots,
                                            const Size& size) const {
  constexpr Affine kIdentity = {1, 0, 0, 0, 1, 0};
  std::vector<Coverage> coverage;
  coverage.reserve(slots.size());
  for (const Slot& slot : slots) {
    coverage.push_back({slot.content.value_or(Rect::of(size))});
    for (const Rect& rect : mask) coverage.back().mask(rect, slot.to_frame.value_or(kIdentity));
  }
  return coverage;
}

std::vector<HistogramRange> StatsRecipe::histogram_ranges(const ImageInfo& image,
                                                          int64_t channels) const {
  return histogram_range ? std::vector(channels, *histogram_range) : value_ranges(image, channels);
}

std::vector<double> StatsRecipe::motion_thresholds(const ImageInfo& image, int64_t channels) const {
  std::vector<double> thresholds;
  for (const HistogramRange& range : value_ranges(image, channels))
    thresholds.push_back(motion_threshold * (range.high - range.low));
  return thresholds;
}

}  // namespace cudatensor::gst
