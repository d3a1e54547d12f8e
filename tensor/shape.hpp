#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <ostream>

#include "tensor/error.hpp"

namespace cudatensor {

inline constexpr int kMaxRank = 8;

/// One number for each axis of a tensor whose rank is known at run time: its sizes or its strides.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<int64_t> sizes) : Shape(sizes.begin(), sizes.end()) {}
  Shape(const int64_t* first, const int64_t* last) {
    std::for_each(first, last, [this](int64_t size) { push_back(size); });
  }

  void push_back(int64_t size) {
    require(rank_ < kMaxRank, "a tensor has more axes than the limit of ", kMaxRank);
    sizes_[rank_++] = size;
  }

  int rank() const { return rank_; }
  int64_t operator[](int axis) const { return sizes_[axis]; }
  int64_t& operator[](int axis) { return sizes_[axis]; }
  const int64_t* begin() const { return sizes_.data(); }
  const int64_t* end() const { return sizes_.data() + rank_; }

  /// The axes from `first` up to, and without, `last`.
  Shape axes(int first, int last) const { return {begin() + first, begin() + last}; }

  /// The number of items. Throws on a negative size, or if their bytes might overflow.
  int64_t count() const {
    int64_t count = 1;
    bool is_empty = false;  // Its strides must not overflow either.
    for (const int64_t size : *this) {
      if (size == 0) {
        is_empty = true;
        continue;
      }
      require(size > 0, "the shape ", *this, " has a negative size");
      require(!__builtin_mul_overflow(count, size, &count) && count <= INT64_MAX / 16, "the shape ",
              *this, " has too many items to address");
    }
    return is_empty ? 0 : count;
  }

  /// The strides, in items, of a dense tensor in C order.
  Shape dense_strides() const {
    Shape strides = *this;
    int64_t stride = 1;
    for (int axis = rank_ - 1; axis >= 0; --axis) {
      strides[axis] = stride;
      stride *= sizes_[axis];
    }
    return strides;
  }

  friend bool operator==(const Shape& a, const Shape& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }
  friend bool operator!=(const Shape& a, const Shape& b) { return !(a == b); }

  friend std::ostream& operator<<(std::ostream& out, const Shape& shape) {
    out << '[';
    for (int axis = 0; axis < shape.rank_; ++axis) out << (axis > 0 ? "," : "") << shape[axis];
    return out << ']';
  }

 private:
  std::array<int64_t, kMaxRank> sizes_{};
  int rank_ = 0;
};

}  // namespace cudatensor
