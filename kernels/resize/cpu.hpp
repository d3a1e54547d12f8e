// The CPU backend's two steps. Each thread takes a band of an image's rows through both.
#pragma once

#include <vector>

#include "kernels/resize/plan.hpp"

namespace cudatensor::resizing {

/// No vector holds more floats than this. Rows and tables have that much room after their end.
inline constexpr int kMaxLanes = 16;

/// Samples that lie within this many vectors of a line are shuffled out of them, which is faster
/// than a gather. A line has that much room after its end.
inline constexpr int kMostShuffles = 6;

/// The taps of every content pixel along one axis of one grid. All pixels have the same number; the
/// spare ones repeat a sample with no weight, as does the room after the last pixel.
struct TapTable {
  TapTable(const AxisMap& axis, const Filter& filter, int first_pixel, int pixels, int step);

  int taps = 0;
  int pitch;                   ///< Tap t of pixel i is at t * pitch + i.
  std::vector<int32_t> where;  ///< The sample's number times `step`.
  std::vector<float> weights;
};

struct FrameTables {
  FrameTables(const FramePlan& plan, const Filter& filter);

  std::vector<TapTable> across;  ///< For each grid.
  std::vector<TapTable> down;
};

/// Some rows of one image, as three planes of floats in one thread's scratch memory.
struct Band {
  static constexpr int kRows = 16;

  int slot;
  int top;
  int rows;
  int pitch;
  float* samples;

  float* row(int component, int y) const {
    return samples + (int64_t{component} * kRows + y - top) * pitch;
  }
};

/// Fills the band's part of the content with filtered samples. `line` holds a row of any plane.
void filter_band(const FramePlan& plan, const FrameTables& tables, const Band& band, float* line);

/// Converts, pads and writes the band. With no plan, writes zeros.
void store_band(const FramePlan* plan, const Target& target, const Band& band);

}  // namespace cudatensor::resizing
