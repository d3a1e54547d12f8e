// How both backends walk an expression: as rows of its last axis, cut into tiles.
#pragma once

#include "tensor/lazy/nodes.hpp"

namespace cudatensor::lazy {

template <int N>
struct Tiles {
  Tiles(const Extents<N>& all, int64_t tile_columns)
      : sizes(all),
        width(tile_columns),
        rows(shape_of(all).axes(0, N - 1).count()),
        per_row(divide_up(all[N - 1], tile_columns)),
        count(rows * per_row) {}

  CUDATENSOR_HD int64_t columns() const { return sizes[N - 1]; }

  CUDATENSOR_HD Index<N> start_of(int64_t tile) const {
    Index<N> index{};
    int64_t row = N == 1 ? 0 : tile / per_row;
    index[N - 1] = (tile - row * per_row) * width;
    if constexpr (N > 1) {
      for (int axis = N - 2; axis > 0; --axis) {
        index[axis] = row % sizes[axis];
        row /= sizes[axis];
      }
      index[0] = row;
    }
    return index;
  }

  Extents<N> sizes;
  int64_t width;
  int64_t rows;
  int64_t per_row;
  int64_t count;
};

/// Takes the place of a target, and folds what is written to it.
template <class T, class Combine>
struct Fold {
  T total;
  Combine combine;

  template <int N, class Value>
  CUDATENSOR_HD void write(const Index<N>& /*index*/, const Value& value) {
    total = combine(total, convert<T>(value));
  }
};

}  // namespace cudatensor::lazy
