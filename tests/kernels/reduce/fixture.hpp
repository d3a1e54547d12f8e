// Runs the statistics of a view of host memory on the backend under test.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "kernels/reduce/statistics.hpp"
#include "tests/kernels/reduce/reference.hpp"
#include "tests/support/backend.hpp"

namespace cudatensor::test {

/// Room for the nine results, poisoned, and followed by bytes that must stay so.
class Results {
 public:
  Results(DType item, const Shape& shape, const Stream& stream)
      : item_(item),
        shape_(shape),
        pitch_((shape.count() + 1) * sizeof(double)),
        memory_(9 * pitch_, stream) {
    const std::vector<std::byte> poison(memory_.size(), kPoison);
    copy_bytes(poison.data(), memory_.data(), poison.size(), stream);
    stream.synchronize();
  }

  Statistics views() const {
    const auto view = [&](int i) {
      return AnyTensor(static_cast<std::byte*>(memory_.data()) + i * pitch_, dtype(i), shape_);
    };
    return {view(0), view(1), view(2), view(3), view(4), view(5), view(6), view(7), view(8)};
  }

  std::vector<std::byte> bytes() const {
    std::vector<std::byte> bytes(memory_.size());
    copy_bytes(memory_.data(), bytes.data(), bytes.size(), memory_.stream());
    memory_.stream().synchronize();
    return bytes;
  }

  std::vector<Nine> read() const {
    const std::vector<std::byte> all = bytes();
    for (int i = 0; i < 9; ++i) {
      EXPECT_EQ(all[i * pitch_ + shape_.count() * size_of(dtype(i))], kPoison) << "result " << i;
    }
    std::vector<Nine> nines(shape_.count());
    for (int64_t row = 0; row < shape_.count(); ++row) {
      const auto number = [&](int i) { return read_item(&all[i * pitch_], dtype(i), row); };
      const auto integer = [&](int i) { return static_cast<int64_t>(number(i)); };
      const auto real = [&](int i) { return static_cast<double>(number(i)); };
      nines[row] = {integer(0), real(1),   real(2),    real(3),   real(4),
                    number(5),  number(6), integer(7), integer(8)};
    }
    return nines;
  }

 private:
  static constexpr std::byte kPoison{0xa5};

  DType dtype(int result) const {
    constexpr DType kIndex = DType::int64;
    constexpr DType kReal = DType::float64;
    return std::array{kIndex, kReal, kReal, kReal, kReal, item_, item_, kIndex, kIndex}[result];
  }

  DType item_;
  Shape shape_;
  size_t pitch_;
  Allocation memory_;
};

class ReduceFixture : public BackendTest {
 protected:
  /// `over` is an axis, or the content of images. `view` has no negative strides.
  template <class Over>
  std::vector<Nine> run(const AnyConstTensor& view, const Over& over) const {
    // The copy is aligned as the view is, and ends with it so that a sanitizer sees any overrun.
    const size_t skew = reinterpret_cast<uintptr_t>(view.data()) % 16;
    int64_t last = 0;
    for (int axis = 0; axis < view.rank(); ++axis)
      last += (view.size(axis) - 1) * view.stride(axis);
    const size_t bytes = view.count() > 0 ? (last + 1) * size_of(view.dtype()) : 0;
    const Allocation memory(skew + bytes, stream());
    std::byte* data = static_cast<std::byte*>(memory.data()) + skew;
    copy_bytes(view.data(), data, bytes, stream());
    return run_in_place({data, view.dtype(), view.shape(), view.strides()}, over).read();
  }

  Results run_in_place(const AnyConstTensor& input, int axis) const {
    Results results(input.dtype(), input.shape().axes(0, axis), stream());
    statistics(input, axis, results.views(), stream());
    return results;
  }

  Results run_in_place(const AnyConstTensor& images, const std::vector<Rect>& content) const {
    return run_in_place(images, covering(content));
  }

  Results run_in_place(const AnyConstTensor& images, const std::vector<Coverage>& coverage) const {
    Results results(images.dtype(), images.shape().axes(0, 2), stream());
    image_statistics(images, coverage, results.views(), stream());
    return results;
  }

  /// Empty if the backend agrees with the reference.
  template <class Over>
  std::string errors(const AnyConstTensor& view, const Over& over) const {
    return mismatch(run(view, over), reference(view, over), view.dtype());
  }

  template <class T>
  static AnyConstTensor view_of(const std::vector<T>& items, const Shape& shape) {
    return AnyConstTensor(items.data(), dtype_of<T>(), {std::ssize(items)}).reshape(shape);
  }

  /// The statistics of one row, which must agree with the reference.
  template <class T>
  Nine checked(const std::vector<T>& items) const {
    const AnyConstTensor row = view_of(items, {std::ssize(items)});
    const std::vector<Nine> found = run(row, 0);
    EXPECT_EQ(mismatch(found, reference(row, 0), row.dtype()), "");
    return found.front();
  }
};

}  // namespace cudatensor::test
