// Item types known at run time, and the way back to C++ types.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "tensor/half.hpp"

namespace cudatensor {

enum class DType {
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
};

/// The C++ type of each DType, in the same order.
using ItemTypes = std::tuple<int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t, int64_t,
                             uint64_t, Float16, BFloat16, float, double>;
inline constexpr size_t kDTypeCount = std::tuple_size_v<ItemTypes>;

template <class T, size_t I = 0>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<std::remove_const_t<T>, std::tuple_element_t<I, ItemTypes>>) {
    return static_cast<DType>(I);
  } else {
    return dtype_of<T, I + 1>();
  }
}

/// Calls `function(T{})` with the C++ type that `dtype` stands for.
template <size_t I = 0, class Function>
auto visit_dtype(DType dtype, Function&& function) {
  if constexpr (I + 1 < kDTypeCount) {
    if (dtype != static_cast<DType>(I)) return visit_dtype<I + 1>(dtype, function);
  }
  return function(std::tuple_element_t<I, ItemTypes>{});
}

inline int64_t size_of(DType dtype) {
  return visit_dtype(dtype, [](auto item) { return static_cast<int64_t>(sizeof(item)); });
}

constexpr bool is_float(DType dtype) { return dtype >= DType::float16; }

const char* name_of(DType dtype);
std::optional<DType> dtype_named(std::string_view name);
std::ostream& operator<<(std::ostream& out, DType dtype);

}  // namespace cudatensor
