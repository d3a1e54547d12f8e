#include "kernels/linalg/gallery.hpp"

#include <cfloat>
#include <cmath>
#include <vector>

#include "tensor/expression.hpp"

namespace cudatensor {
namespace {

// Makes room first, so that one vector's append cannot fail after another's has succeeded.
template <class T>
void reserve_more(DeviceVector<T>& vector, int64_t count) {
  const int64_t needed = vector.size() + count;
  // An eighth more keeps appends cheap, and lets a gallery grow that fills much of the card.
  if (needed > vector.capacity()) vector.reserve(needed + vector.size() / 8);
}

}  // namespace

Gallery::Gallery(int64_t width, DType dtype, const Stream& stream)
    : width_(width),
      dtype_(dtype == DType::float16 && stream.is_cuda() ? DType::float16 : DType::float32),
      items_(stream),
      inverse_norms_(stream),
      squared_norms_(stream) {
  require(width > 0, "a gallery's rows cannot have ", width, " items");
}

void Gallery::reserve(int64_t count) {
  items_.reserve(count * width_ * size_of(dtype_));
  inverse_norms_.reserve(count);
  squared_norms_.reserve(count);
}

void Gallery::append(const AnyConstTensor& rows, int64_t first) {
  require(rows.rank() == 2 && rows.size(1) == width_, "the gallery has rows of ", width_,
          " items, and cannot take ", rows.shape());
  dtype_ == DType::float16 ? append_as<Float16>(rows, first) : append_as<float>(rows, first);
}

template <class Item>
void Gallery::append_as(const AnyConstTensor& rows, int64_t first) {
  const Stream host(Device::cpu());
  const int64_t count = rows.size(0);
  DeviceTensor<Item, 2> dense({count, width_}, host);
  visit_dtype(rows.dtype(),
              [&](auto item) { assign(dense, rows.as<const decltype(item), 2>(), host); });

  std::vector<double> squares(count);
#pragma omp parallel for if (dense.count() >= lazy::kMinParallelItems)
  for (int64_t row = 0; row < count; ++row) {
    const Item* const items = dense.data() + row * width_;
    double total = 0;
#pragma omp simd reduction(+ : total)
    for (int64_t i = 0; i < width_; ++i) total += double{items[i]} * double{items[i]};
    squares[row] = total;
  }

  std::vector<float> inverse_norms(count);
  for (int64_t row = 0; row < count; ++row) {
    require(std::isfinite(squares[row]), "row ", first + row, " has an item that is not a finite ",
            dtype_);
    const double norm = std::sqrt(squares[row]);
    inverse_norms[row] = norm < FLT_MIN ? 0 : static_cast<float>(1 / norm);
  }

  const auto bytes = static_cast<int64_t>(dense.count() * sizeof(Item));
  reserve_more(items_, bytes);
  reserve_more(inverse_norms_, count);
  reserve_more(squared_norms_, count);
  items_.append(reinterpret_cast<const std::byte*>(dense.data()), bytes);
  inverse_norms_.append(inverse_norms);
  squared_norms_.append(std::vector<float>(squares.begin(), squares.end()));
  items_.stream().synchronize();
}

}  // namespace cudatensor
