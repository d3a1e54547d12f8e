// What the backends are asked to do: reduce each plane of an [N,C,H,W] view. Internal.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/geometry.hpp"
#include "tensor/dtype.hpp"
#include "tensor/stream.hpp"

namespace cudatensor::reduce {

/// The number of channels that, where they are interleaved, are read together.
inline constexpr int kRgb = 3;

/// The most channels that can each have a parameter of their own.
inline constexpr uint32_t kMaxChannels = 4;

/// The last value also serves any further channels.
template <class T>
struct ByChannel {
  T values[kMaxChannels];

  CUDATENSOR_HD const T& operator[](uint32_t channel) const {
    return values[channel < kMaxChannels ? channel : kMaxChannels - 1];
  }
};

/// A rectangle of a plane. Where rows follow one another without a gap, one row may run on through
/// those below it.
struct Region {
  int64_t x = 0;
  int64_t y = 0;
  int64_t width = 0;
  int64_t height = 0;
};

/// Planes are numbered in 32 bits, in which a GPU divides much faster.
inline constexpr int64_t kMaxPlanes = INT32_MAX;

/// Planes are numbered image * channels + channel, and strides count items.
struct Planes {
  const void* data;
  int64_t images, channels, height, width;
  int64_t image_stride, channel_stride, row_stride, column_stride;

  CUDATENSOR_HD int64_t count() const { return images * channels; }

  bool is_interleaved_rgb() const {
    return channels == kRgb && channel_stride == 1 && column_stride == kRgb;
  }

  CUDATENSOR_HD uint32_t image_of(uint32_t plane) const {
    return plane / static_cast<uint32_t>(channels);
  }

  CUDATENSOR_HD uint32_t channel_of(uint32_t plane) const {
    return plane % static_cast<uint32_t>(channels);
  }

  /// The first item of a plane.
  template <class T>
  CUDATENSOR_HD const T* start(uint32_t plane) const {
    const int64_t image = image_of(plane);
    const int64_t channel = plane - image * channels;
    return static_cast<const T*>(data) + image * image_stride + channel * channel_stride;
  }

  CUDATENSOR_HD bool are_rows_gapless() const { return row_stride == width * column_stride; }

  /// The distance from the start of a plane to its item y * width + x.
  CUDATENSOR_HD int64_t offset(int64_t index) const {
    if (index < width || are_rows_gapless()) return index * column_stride;
    return index / width * row_stride + index % width * column_stride;
  }

  CUDATENSOR_HD Region region() const { return in_fewest_rows({0, 0, width, height}); }

  CUDATENSOR_HD Region region(Rect content) const {
    return in_fewest_rows({content.x, content.y, content.width, content.height});
  }

 private:
  CUDATENSOR_HD Region in_fewest_rows(const Region& part) const {
    if (part.width <= 0 || part.height <= 0) return {};
    const bool is_one_row = part.width == width && are_rows_gapless();
    return is_one_row ? Region{0, part.y, width * part.height, 1} : part;
  }
};

/// What is read. Each image is cut into the same number of patches, of which some may be empty.
struct Input {
  DType dtype;
  Planes planes;
  std::vector<Rect> rects;  ///< [image, patch]. None: planes are read whole.
  int64_t patches = 1;
  int64_t most_items = 0;  ///< In any one patch of a plane.

  Region region(int64_t image, int64_t patch) const {
    return rects.empty() ? planes.region() : planes.region(rects[image * patches + patch]);
  }
};

/// The nine statistics, one item for each plane.
struct Outputs {
  int64_t* count;
  double* sum;
  double* sumsq;
  double* mean;
  double* std;
  void* min;
  void* max;
  int64_t* argmin;
  int64_t* argmax;
};

void run_on_cpu(const Input& input, const Outputs& outputs, const Stream& stream);
void run_on_cuda(const Input& input, const Outputs& outputs, const Stream& stream);

}  // namespace cudatensor::reduce
