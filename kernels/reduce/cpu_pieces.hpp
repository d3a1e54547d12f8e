// How the CPU's threads share out planes. Pieces have a fixed size and their results merge in
// order, so the number of threads changes no bit. Internal.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/reduce/plan.hpp"

namespace cudatensor::reduce {

/// The most items of a row that an inner loop takes.
inline constexpr int kLongestRun = 1024;

/// The items side by side: where they are, or else in `buffer`.
template <class T>
CUDATENSOR_HD const T* adjacent(const T* items, int count, int64_t stride, T* __restrict__ buffer) {
  if (stride == 1) return items;
  if (stride == kRgb) {  // A constant stride vectorises.
    for (int i = 0; i < count; ++i) buffer[i] = items[i * kRgb];
  } else {
    for (int i = 0; i < count; ++i) buffer[i] = items[i * stride];
  }
  return buffer;
}

/// One of `pieces` parts that tile a region: whole rows, or a span of one row. It may be empty.
inline Region piece_of(const Region& all, int64_t piece, int64_t pieces) {
  if (pieces == 1 || all.height == 0) return all;
  if (all.height >= pieces) {
    const int64_t top = all.height * piece / pieces;
    return {all.x, all.y + top, all.width, all.height * (piece + 1) / pieces - top};
  }
  const int64_t spans = pieces / all.height;
  const int64_t span = round_up<int64_t>(divide_up(all.width, spans), kLongestRun);
  const int64_t row = piece / spans;
  const int64_t left = piece % spans * span;
  if (row >= all.height || left >= all.width) return {};
  return {all.x + left, all.y + row, std::min(span, all.width - left), 1};
}

/// Items of one row.
struct Stretch {
  int64_t offset;  ///< From the start of the plane.
  int count;
};

/// A range over the stretches that tile a region, none longer than kLongestRun.
class Stretches {
 public:
  struct End {};

  Stretches(const Planes& planes, const Region& region) : planes_(planes), region_(region) {}

  Stretches begin() const { return *this; }
  static End end() { return {}; }
  bool operator!=(End /*end*/) const { return y_ < region_.height; }

  Stretch operator*() const {
    return {(region_.y + y_) * planes_.row_stride + (region_.x + x_) * planes_.column_stride,
            static_cast<int>(std::min<int64_t>(kLongestRun, region_.width - x_))};
  }

  void operator++() {
    x_ += kLongestRun;
    if (x_ < region_.width) return;
    x_ = 0;
    ++y_;
  }

 private:
  const Planes& planes_;
  Region region_;
  int64_t x_ = 0;
  int64_t y_ = 0;
};

struct Piece {
  uint32_t plane;
  Region region;
  int64_t place;  ///< In a table [plane, piece].
};

/// The pieces of all planes. The channels of a region are adjacent, so that interleaved ones meet
/// in the cache.
class Pieces {
 public:
  explicit Pieces(const Input& input)
      : input_(input), per_patch_(std::max<int64_t>(divide_up(input.most_items, kItems), 1)) {}

  int64_t per_plane() const { return input_.patches * per_patch_; }
  int64_t count() const { return input_.planes.count() * per_plane(); }

  bool are_worth_threads() const {
    return count() > 1 && input_.planes.count() * input_.most_items >= 2 * kItems;
  }

  Piece operator[](int64_t number) const {
    if (per_plane() == 1) {  // Many short rows would spend their time in the divisions below.
      const auto plane = static_cast<uint32_t>(number);
      return {plane, input_.region(input_.planes.image_of(plane), 0), number};
    }
    const int64_t channels = input_.planes.channels;
    const int64_t image = number / channels / per_plane();
    const int64_t piece = number / channels % per_plane();
    const auto plane = static_cast<uint32_t>(image * channels + number % channels);
    const Region patch = input_.region(image, piece / per_patch_);
    return {plane, piece_of(patch, piece % per_patch_, per_patch_), plane * per_plane() + piece};
  }

 private:
  static constexpr int64_t kItems = 1 << 16;

  const Input& input_;
  int64_t per_patch_;
};

}  // namespace cudatensor::reduce
