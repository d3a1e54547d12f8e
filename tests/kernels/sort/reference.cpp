#include "tests/kernels/sort/reference.hpp"

#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <random>
#include <vector>

#include "tensor/copy.hpp"

namespace cudatensor::test {
namespace {

using Number = long double;  // Holds every item of every type exactly.
constexpr uint8_t kPoison = 0xa5;

// A strided tensor in host memory, whose gaps are poisoned too.
class HostTensor {
 public:
  HostTensor(DType dtype, const Shape& shape, const Shape& strides, int axis)
      : dtype_(dtype),
        width_(size_of(dtype)),
        shape_(shape),
        strides_(strides.rank() > 0 ? strides : shape.dense_strides()),
        axis_(axis) {
    int64_t span = 1;
    for (int i = 0; i < shape.rank(); ++i) span += (shape[i] - 1) * strides_[i];
    bytes_.assign(span * width_, kPoison);
  }

  uint8_t* at(int64_t row, int64_t index) {
    int64_t offset = index * strides_[axis_];
    for (int i = 0; i < shape_.rank(); ++i) {
      if (i == axis_) continue;
      offset += row % shape_[i] * strides_[i];
      row /= shape_[i];
    }
    return &bytes_[offset * width_];
  }

  AnyTensor upload(const Stream& stream) {
    memory_ = Allocation(bytes_.size(), stream);
    copy_bytes(bytes_.data(), memory_.data(), bytes_.size(), stream);
    return {memory_.data(), dtype_, shape_, strides_};
  }

  void download(const Stream& stream) {
    copy_bytes(memory_.data(), bytes_.data(), bytes_.size(), stream);
    stream.synchronize();
  }

  // Reads an item, and leaves poison in its place.
  uint64_t take(int64_t row, int64_t index) {
    uint64_t bits = 0;
    uint8_t* const place = at(row, index);
    std::memcpy(&bits, place, width_);
    std::memset(place, kPoison, width_);
    return bits;
  }

  bool is_all_poison() const {
    return std::all_of(bytes_.begin(), bytes_.end(), [](uint8_t byte) { return byte == kPoison; });
  }

 private:
  DType dtype_;
  int64_t width_;
  Shape shape_;
  Shape strides_;
  int axis_;
  std::vector<uint8_t> bytes_;
  Allocation memory_;
};

Number number_of(DType dtype, uint64_t bits) {
  return visit_dtype(dtype, [&](auto item) {
    std::memcpy(static_cast<void*>(&item), &bits, sizeof(item));
    return static_cast<Number>(item);
  });
}

uint64_t bits_of(DType dtype, double number) {
  return visit_dtype(dtype, [&](auto item) {
    using T = decltype(item);
    item = std::is_integral_v<T> ? static_cast<T>(std::llround(number)) : static_cast<T>(number);
    uint64_t bits = 0;
    std::memcpy(&bits, &item, sizeof(item));
    return bits;
  });
}

uint64_t make_item(const SortCase& c, int64_t index, int64_t length, std::mt19937_64& engine) {
  const uint64_t sign = uint64_t{1} << (8 * size_of(c.dtype) - 1);
  const double ramp = (is_float(c.dtype) ? 1.0 : 100.0) * index / length;
  switch (c.items) {
    case Items::any_bits: return engine();
    case Items::normal: return bits_of(c.dtype, std::normal_distribution(0.0, 8.0)(engine));
    case Items::few_values: return bits_of(c.dtype, static_cast<double>(engine() % 5) - 2);
    case Items::equal: return bits_of(c.dtype, 3);
    case Items::sparse: return bits_of(c.dtype, engine() % 500 == 0 ? engine() % 7 : 3);
    case Items::rising: return bits_of(c.dtype, ramp);
    case Items::falling: return bits_of(c.dtype, 100 - ramp);
    case Items::periodic: return bits_of(c.dtype, static_cast<double>(index % 32 * 3) + ramp / 50);
    case Items::bars: return bits_of(c.dtype, static_cast<double>(index / 90 % 2));
    case Items::extremes: break;
  }
  const uint64_t infinity = is_float(c.dtype) ? bits_of(c.dtype, HUGE_VAL) : sign / 2;
  const uint64_t magnitudes[] = {0, 1, infinity - 1, infinity, infinity + 1, sign - 1};
  const uint64_t magnitude = magnitudes[engine() % std::size(magnitudes)];
  return magnitude | (engine() & sign);
}

std::vector<int32_t> naive_argsort(const std::vector<Number>& row, const SortOptions& options) {
  const bool descending = options.order == Order::descending;
  const bool nan_first = descending && options.nan == NanPlace::greatest;
  std::vector<int32_t> order(row.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](int32_t i, int32_t j) {
    const Number a = row[i];
    const Number b = row[j];
    if (std::isnan(a) != std::isnan(b)) return std::isnan(a) == nan_first;
    return descending ? a > b : a < b;
  });
  return order;
}

std::vector<double> naive_softmax(const std::vector<Number>& row) {
  std::vector<double> shares(row.begin(), row.end());
  const double peak = std::accumulate(shares.begin(), shares.end(), -HUGE_VAL,
                                      [](double a, double b) { return std::fmax(a, b); });
  for (double& share : shares) share = std::exp(share - peak);
  const Number sum = std::accumulate(shares.begin(), shares.end(), Number{0});
  for (double& share : shares) share = static_cast<double>(share / sum);
  return shares;
}

bool is_within_last_place(Number found, double expected) {
  using Limits = std::numeric_limits<float>;
  if (std::isnan(expected)) return std::isnan(found);
  return std::abs(found - expected) <= expected * Limits::epsilon() + Limits::denorm_min();
}

testing::AssertionResult failure(const SortCase& c) {
  return testing::AssertionFailure()
         << c.dtype << c.shape << ", axis " << c.options.axis << ", k " << c.k << ", items "
         << static_cast<int>(c.items) << ", order " << static_cast<int>(c.options.order) << ": ";
}

}  // namespace

testing::AssertionResult matches_reference(const SortCase& c, const Stream& stream) {
  const int axis = (c.options.axis + c.shape.rank()) % c.shape.rank();
  const int64_t length = c.shape[axis];
  const int64_t rows = c.shape.count() / length;
  Shape kept = c.shape;
  kept[axis] = c.k;
  HostTensor input(c.dtype, c.shape, c.input_strides, axis);
  HostTensor values(c.options.softmax ? DType::float32 : c.dtype, kept, c.value_strides, axis);
  HostTensor indices(DType::int32, kept, c.index_strides, axis);

  std::mt19937_64 engine(c.seed);
  for (int64_t i = 0; i < rows * length; ++i) {
    const uint64_t item = make_item(c, i % length, length, engine);
    std::memcpy(input.at(i / length, i % length), &item, size_of(c.dtype));
  }

  argsort(input.upload(stream), values.upload(stream), indices.upload(stream), c.options, stream);
  values.download(stream);
  indices.download(stream);

  std::vector<uint64_t> bits(length);
  std::vector<Number> numbers(length);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < length; ++i) {
      bits[i] = input.take(row, i);
      numbers[i] = number_of(c.dtype, bits[i]);
    }
    const std::vector<int32_t> order = naive_argsort(numbers, c.options);
    const auto shares = c.options.softmax ? naive_softmax(numbers) : std::vector<double>();
    for (int64_t place = 0; place < c.k; ++place) {
      const auto index = static_cast<int32_t>(indices.take(row, place));
      const uint64_t value = values.take(row, place);
      if (index != order[place]) {
        return failure(c) << "row " << row << " has the index " << index << " at " << place
                          << ", not " << order[place];
      }
      if (c.options.softmax ? !is_within_last_place(number_of(DType::float32, value), shares[index])
                            : value != bits[index]) {
        return failure(c) << "row " << row << " has a wrong value at " << place;
      }
    }
  }
  if (!values.is_all_poison() || !indices.is_all_poison()) return failure(c) << "a gap was written";
  return testing::AssertionSuccess();
}

}  // namespace cudatensor::test
