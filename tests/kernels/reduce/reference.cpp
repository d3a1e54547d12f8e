#include "tests/kernels/reduce/reference.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <limits>

namespace cudatensor::test {
namespace {

static_assert(std::numeric_limits<Number>::digits >= 64);

struct Item {
  Number value;
  int64_t index;
};

Nine nine_of(const std::vector<Item>& items, DType dtype) {
  if (items.empty()) return {.mean = NAN, .std = NAN};
  Item min = items.front();
  Item max = items.front();
  Number sum = 0;
  Number squares = 0;
  __int128_t integer_sum = 0;
  for (const Item& item : items) {
    sum += item.value;
    squares += item.value * item.value;
    if (!is_float(dtype)) integer_sum += static_cast<__int128_t>(item.value);
    if (!std::isnan(min.value) && !(item.value >= min.value)) min = item;
    if (!std::isnan(max.value) && !(item.value <= max.value)) max = item;
  }

  // Two passes, over distances from the least item: even a long double cannot hold every mean.
  const auto count = static_cast<Number>(items.size());
  Number distances = 0;
  for (const Item& item : items) distances += item.value - min.value;
  Number scatter = 0;
  for (const Item& item : items) {
    const Number deviation = item.value - min.value - distances / count;
    scatter += deviation * deviation;
  }
  const double total =
      is_float(dtype) ? static_cast<double>(sum) : static_cast<double>(integer_sum);
  return {static_cast<int64_t>(items.size()),
          total,
          static_cast<double>(squares),
          static_cast<double>(total / count),
          static_cast<double>(std::sqrt(scatter / count)),
          min.value,
          max.value,
          min.index,
          max.index};
}

/// The item at an index in C order.
Number item_at(const AnyConstTensor& view, int64_t index) {
  int64_t offset = 0;
  for (int axis = view.rank() - 1; axis >= 0; --axis) {
    offset += index % view.size(axis) * view.stride(axis);
    index /= view.size(axis);
  }
  return read_item(view.data(), view.dtype(), offset);
}

bool is_near(Number found, Number expected, Number tolerance) {
  if (std::isnan(expected)) return std::isnan(found);
  return found == expected || (std::isfinite(expected) && std::abs(found - expected) <= tolerance);
}

}  // namespace

std::vector<Coverage> covering(const std::vector<Rect>& content) {
  std::vector<Coverage> coverage(content.size());
  for (size_t i = 0; i < content.size(); ++i) coverage[i].content = content[i];
  return coverage;
}

bool is_covered(const Coverage& coverage, int64_t x, int64_t y) {
  const auto holds = [&](const Rect& rect) {
    return x >= rect.x && x - rect.x < rect.width && y >= rect.y && y - rect.y < rect.height;
  };
  return holds(coverage.content) &&
         std::none_of(coverage.holes.begin(), coverage.holes.end(), holds);
}

Number read_item(const void* data, DType dtype, int64_t offset) {
  return visit_dtype(dtype, [&](auto item) {
    return static_cast<Number>(static_cast<const decltype(item)*>(data)[offset]);
  });
}

std::vector<Nine> reference(const AnyConstTensor& input, int axis) {
  const int64_t length = input.shape().axes(axis, input.rank()).count();
  std::vector<Nine> results;
  for (int64_t row = 0; row < input.shape().axes(0, axis).count(); ++row) {
    std::vector<Item> items(length);
    for (int64_t i = 0; i < length; ++i) items[i] = {item_at(input, row * length + i), i};
    results.push_back(nine_of(items, input.dtype()));
  }
  return results;
}

std::vector<Nine> reference(const AnyConstTensor& images, const std::vector<Rect>& content) {
  return reference(images, covering(content));
}

std::vector<Nine> reference(const AnyConstTensor& images, const std::vector<Coverage>& coverage) {
  const int64_t height = images.size(2);
  const int64_t width = images.size(3);
  std::vector<Nine> results;
  for (int64_t plane = 0; plane < images.size(0) * images.size(1); ++plane) {
    const Coverage& covered = coverage[plane / images.size(1)];
    const Rect& rect = covered.content;
    std::vector<Item> items;
    for (int64_t y = rect.y; y < rect.y + rect.height; ++y) {
      for (int64_t x = rect.x; x < rect.x + rect.width; ++x) {
        if (!is_covered(covered, x, y)) continue;
        items.push_back({item_at(images, (plane * height + y) * width + x), y * width + x});
      }
    }
    results.push_back(nine_of(items, images.dtype()));
  }
  return results;
}

std::string mismatch(const std::vector<Nine>& found, const std::vector<Nine>& expected,
                     DType dtype) {
  if (found.size() != expected.size()) return concat(found.size(), " results");
  for (size_t i = 0; i < found.size(); ++i) {
    const Nine& a = found[i];
    const Nine& b = expected[i];
    // No less than the sum of the magnitudes, to which a float sum's error is proportional.
    const Number magnitudes = std::sqrt(static_cast<Number>(b.sumsq) * b.count);
    const Number sum_error = is_float(dtype) ? 1e-14 * magnitudes : 0;
    const bool has_exact_squares = !is_float(dtype) && b.sumsq < 0x1p64 && size_of(dtype) < 8;
    const struct {
      const char* name;
      Number found, expected, tolerance;
    } checks[] = {
        {"count", Number(a.count), Number(b.count), 0},
        {"sum", a.sum, b.sum, sum_error},
        {"sumsq", a.sumsq, b.sumsq, has_exact_squares ? 0 : 1e-13 * b.sumsq},
        {"mean", a.mean, b.mean, sum_error / b.count + 1e-15 * std::abs(b.mean)},
        {"std", a.std, b.std, 1e-11 * b.std},
        {"min", a.min, b.min, 0},
        {"max", a.max, b.max, 0},
        {"argmin", Number(a.argmin), Number(b.argmin), 0},
        {"argmax", Number(a.argmax), Number(b.argmax), 0},
    };
    for (const auto& check : checks) {
      if (is_near(check.found, check.expected, check.tolerance)) continue;
      return concat(std::setprecision(20), dtype, ": ", check.name, " ", i, " is ", check.found,
                    " and should be ", check.expected);
    }
  }
  return {};
}

}  // namespace cudatensor::test
