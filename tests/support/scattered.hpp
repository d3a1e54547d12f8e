// A tensor with random strides on the device, which a test fills and reads as plain doubles.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "tensor/copy.hpp"
#include "tests/support/property.hpp"

namespace cudatensor::test {

/// Often 0 or 1.
inline int64_t draw_size(int most) { return draw(0, 5) == 0 ? draw(0, 1) : draw(1, most); }

class Scattered {
 public:
  /// The items are drawn from `low` to `high`, in steps of `unit`.
  Scattered(DType dtype, const Shape& shape, const Stream& stream, int low = 0, int high = 100,
            double unit = 1)
      : stream_(stream), dtype_(dtype), shape_(shape), strides_(shape.dense_strides()) {
    int64_t span = shape.count();
    if (draw(0, 3) > 0) span = scatter();
    std::mt19937_64 engine = draw_engine();
    std::uniform_int_distribution<int> steps(low, high);
    bytes_.resize((first_ + span) * size_of(dtype));
    visit_dtype(dtype, [&](auto item) {
      using T = decltype(item);
      std::generate_n(reinterpret_cast<T*>(bytes_.data()), first_ + span,
                      [&] { return static_cast<T>(steps(engine) * unit); });
    });
    memory_ = Allocation(bytes_.size(), stream);
    copy_bytes(bytes_.data(), memory_.data(), bytes_.size(), stream);
    stream.synchronize();
  }

  AnyTensor view() const { return view_in(memory_.data()); }

  /// What was drawn, in host memory.
  AnyTensor host_view() { return view_in(bytes_.data()); }

  /// What the device holds now, in C order. Throws if anything between the items has changed.
  std::vector<double> items() const {
    std::vector<std::byte> now(bytes_.size());
    copy_bytes(memory_.data(), now.data(), now.size(), stream_);
    stream_.synchronize();
    std::vector<double> found(shape_.count());
    visit_dtype(dtype_, [&](auto item) {
      using T = decltype(item);
      for (size_t i = 0; i < found.size(); ++i) {
        T& place = reinterpret_cast<T*>(now.data())[offset_of(i)];
        found[i] = static_cast<double>(place);
        place = reinterpret_cast<const T*>(bytes_.data())[offset_of(i)];
      }
    });
    require(now == bytes_, "a byte outside the view was written");
    return found;
  }

 private:
  // The axes in any order, with gaps. Returns the items spanned.
  int64_t scatter() {
    std::vector<int> order(shape_.rank());
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), draw_engine());
    int64_t span = draw_from({1, 1, 2, 3});
    for (const int axis : order) {
      strides_[axis] = span;
      span = span * std::max<int64_t>(shape_[axis], 1) + draw_from({0, 0, 1, 5});
    }
    first_ = draw(0, 3);
    return span;
  }

  int64_t offset_of(int64_t number) const {
    int64_t offset = first_;
    for (int axis = shape_.rank() - 1; axis >= 0; --axis) {
      offset += number % shape_[axis] * strides_[axis];
      number /= shape_[axis];
    }
    return offset;
  }

  AnyTensor view_in(void* data) const {
    return {static_cast<std::byte*>(data) + first_ * size_of(dtype_), dtype_, shape_, strides_};
  }

  Stream stream_;
  DType dtype_;
  Shape shape_;
  Shape strides_;
  int64_t first_ = 0;
  std::vector<std::byte> bytes_;
  Allocation memory_;
};

inline DType draw_dtype() { return static_cast<DType>(draw(0, kDTypeCount - 1)); }

}  // namespace cudatensor::test
