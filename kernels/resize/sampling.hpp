// Which samples make a pixel, and with what weights. Both backends use this arithmetic.
#pragma once

#include <cmath>

#include "kernels/resize/plan.hpp"

namespace cudatensor::resizing {

template <class Word>
CUDATENSOR_HD uint32_t sample_in(Word word, const Source& source, bool big_endian) {
  if constexpr (sizeof(Word) == 1) return word;
  uint32_t bits = word;
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(Word) == 2) bits = __byte_perm(bits, 0, big_endian ? 0x4401 : 0x4410);
#else
  if (big_endian) bits = __builtin_bswap16(static_cast<uint16_t>(bits));
#endif
  return (bits >> source.shift) & source.mask;
}

/// Calls `function(Word{})` with the unsigned type of a picture's words.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class Function>
CUDATENSOR_HD void visit_word_type(const Sources& sources, const Function& function) {
  if (sources.word_bytes == 1) return function(uint8_t{});
  if (sources.word_bytes == 2) return function(uint16_t{});
  return function(uint32_t{});
}

/// One past the last component whose samples are in the same words of the same rows as `first`'s,
/// so that one vertical pass serves them all.
CUDATENSOR_HD int end_of_pass(const FramePlan& plan, int first) {
  const Source* sources = plan.sources.components;
  const bool same_rows = first > 0 || plan.grids[0].y.divisor == plan.grids[1].y.divisor;
  int end = first + 1;
  while (same_rows && end < 3 && sources[end].plane == sources[first].plane &&
         sources[end].stride == sources[first].stride &&
         sources[end].shift == sources[first].shift && sources[end].mask == sources[first].mask) {
    ++end;
  }
  return end;
}

CUDATENSOR_HD int grid_of(int component) { return component > 0 ? 1 : 0; }

CUDATENSOR_HD int clamp_to(const AxisMap& axis, int sample) {
  return sample < axis.first ? axis.first : sample > axis.last ? axis.last : sample;
}

CUDATENSOR_HD double position_of(const AxisMap& axis, int pixel) {
  return (axis.slope * pixel + axis.intercept) / axis.divisor;
}

/// A pixel of `nearest` or plain `bilinear`: samples[0] + weight * (samples[1] - samples[0]).
struct Pair {
  int samples[2];
  float weight;
};

CUDATENSOR_HD Pair pair_at(const AxisMap& axis, Method method, int pixel) {
  const double position = position_of(axis, pixel);
  const double below = std::floor(position);
  const double fraction = position - below;
  const int sample = static_cast<int>(below);
  if (method == Method::nearest) {
    // A tie goes to the later sample of the upright picture.
    const bool up = axis.slope > 0 ? fraction >= 0.5 : fraction > 0.5;
    const int nearest = clamp_to(axis, sample + (up ? 1 : 0));
    return {{nearest, nearest}, 0};
  }
  // A sample with no weight is not named, so that its row is never fetched.
  return {{clamp_to(axis, sample), clamp_to(axis, sample + (fraction > 0 ? 1 : 0))},
          static_cast<float>(fraction)};
}

CUDATENSOR_HD bool has_pairs(const Filter& filter) {
  return filter.method != Method::bicubic && !filter.antialias;
}

/// The filter's weight at a distance of `t`, in its own units.
CUDATENSOR_HD float filter_weight(const Filter& filter, float t) {
  t = std::fabs(t);
  if (filter.method != Method::bicubic) return std::fmax(1 - t, 0.0F);
  const float a = filter.antialias ? -0.5F : -0.75F;
  const float inner = ((a + 2) * t - (a + 3)) * t * t + 1;
  const float outer = a * (t - 1) * (t - 2) * (t - 2);
  return t < 1 ? inner : t < 2 ? outer : 0;
}

/// A pixel of any other filter. Taps that lie outside the picture read its edge.
struct Window {
  int first;
  int count;
  float start;    ///< The first tap's distance from the pixel, in the filter's units.
  float spacing;  ///< From one tap to the next.
  float norm;     ///< One over the sum of the weights.

  CUDATENSOR_HD float weight(const Filter& filter, int tap) const {
    return filter_weight(filter, start + static_cast<float>(tap) * spacing);
  }
};

/// `pixel` must show the picture, and not the padding.
CUDATENSOR_HD Window window_at(const AxisMap& axis, const Filter& filter, int pixel) {
  const double position = position_of(axis, pixel);
  const double widening =
      filter.antialias ? std::fmax(std::fabs(axis.slope) / axis.divisor, 1.0) : 1;
  const double reach = (filter.method == Method::bicubic ? 2 : 1) * widening;
  int first = static_cast<int>(std::floor(position - reach)) + 1;
  int last = static_cast<int>(std::ceil(position + reach)) - 1;
  if (filter.antialias) {
    first = clamp_to(axis, first);
    last = clamp_to(axis, last);
  }
  Window window{first, last - first + 1, static_cast<float>((first - position) / widening),
                static_cast<float>(1 / widening), 1};
  // A lone tap is the answer, even where a chroma site puts it at a zero of the filter.
  if (window.count == 1) window.start = 0;
  float sum = 0;
  for (int tap = 0; tap < window.count; ++tap) sum += window.weight(filter, tap);
  window.norm = 1 / sum;
  return window;
}

}  // namespace cudatensor::resizing
