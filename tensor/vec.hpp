// Small vectors, such as pixels, with arithmetic on each component.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "tensor/copy.hpp"
#include "tensor/half.hpp"

namespace cudatensor {

/// K numbers with no padding: an RGB picture is a `Tensor<Vec<uint8_t, 3>, 2>`.
template <class T, int K>
struct Vec {
  T values[K];

  CUDATENSOR_HD constexpr const T& operator[](int i) const { return values[i]; }
  CUDATENSOR_HD constexpr T& operator[](int i) { return values[i]; }

  friend CUDATENSOR_HD bool operator==(const Vec& a, const Vec& b) {
    bool equal = true;
    for (int i = 0; i < K; ++i) equal = equal && a[i] == b[i];
    return equal;
  }
  friend CUDATENSOR_HD bool operator!=(const Vec& a, const Vec& b) { return !(a == b); }
};

template <class T>
inline constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

template <class T>
inline constexpr bool kIsNumber = std::is_arithmetic_v<T> || kIsHalf<T>;

/// 0 for anything but a Vec.
template <class T>
inline constexpr int kComponents = 0;
template <class T, int K>
inline constexpr int kComponents<Vec<T, K>> = K;

/// A number stands for every component.
template <class T>
CUDATENSOR_HD auto component(const T& value, [[maybe_unused]] int i) {
  if constexpr (kComponents<T> != 0) {
    return value[i];
  } else {
    return value;
  }
}

/// A cast that gives the same on both backends: a float that is beyond an integer type saturates,
/// and NaN becomes 0.
template <class To, class From>
CUDATENSOR_HD To convert(const From& value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (kComponents<To> != 0) {
    static_assert(kComponents<From> == 0 || kComponents<From> == kComponents<To>,
                  "the vectors differ in length");
    To result{};
    for (int i = 0; i < kComponents<To>; ++i) {
      result[i] = convert<std::decay_t<decltype(result[0])>>(component(value, i));
    }
    return result;
  } else if constexpr (kIsHalf<To> || kIsHalf<From>) {
    using Wide = std::conditional_t<kIsHalf<To>, float, To>;
    return To(convert<Wide>(static_cast<float>(value)));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                       !std::is_same_v<To, bool>) {
    constexpr To kMost = UINT64_MAX >> (64 - 8 * sizeof(To) + (std::is_signed_v<To> ? 1 : 0));
    constexpr To kLeast = std::is_signed_v<To> ? static_cast<To>(~kMost) : To{0};
    if (value >= static_cast<From>(kMost)) return kMost;
    if (value > static_cast<From>(kLeast)) return static_cast<To>(value);
    return value < 0 ? kLeast : To{0};
  } else {
    return static_cast<To>(value);
  }
}

template <class A, class B>
inline constexpr int kComponentsOfPair =
    kIsNumber<A>                                       ? kComponents<B>
    : kIsNumber<B> || kComponents<A> == kComponents<B> ? kComponents<A>
                                                       : 0;

// Between two vectors, or a vector and a number. Types are promoted as between numbers.
#define CUDATENSOR_VEC_OPERATOR(op)                                                               \
  template <class A, class B, int K = kComponentsOfPair<A, B>, std::enable_if_t<K != 0, int> = 0> \
  CUDATENSOR_HD auto operator op(const A& a, const B& b) {                                        \
    Vec<decltype(component(a, 0) op component(b, 0)), K> result{};                                \
    for (int i = 0; i < K; ++i) result[i] = component(a, i) op component(b, i);                   \
    return result;                                                                                \
  }
CUDATENSOR_VEC_OPERATOR(+)
CUDATENSOR_VEC_OPERATOR(-)
CUDATENSOR_VEC_OPERATOR(*)
CUDATENSOR_VEC_OPERATOR(/)
#undef CUDATENSOR_VEC_OPERATOR

template <class T, int K>
CUDATENSOR_HD auto operator-(const Vec<T, K>& vec) {
  Vec<decltype(-vec[0]), K> result{};
  for (int i = 0; i < K; ++i) result[i] = -vec[i];
  return result;
}

/// The same memory as numbers, with one more axis for the components.
template <class V, int N, int K = kComponents<std::remove_const_t<V>>>
auto components(const Tensor<V, N>& vectors) {
  using Number = std::remove_reference_t<decltype((*vectors.data())[0])>;
  Extents<N + 1> sizes{};
  Extents<N + 1> strides{};
  for (int axis = 0; axis < N; ++axis) {
    sizes[axis] = vectors.size(axis);
    strides[axis] = vectors.stride(axis) * K;
  }
  sizes[N] = K;
  strides[N] = 1;
  return Tensor<Number, N + 1>(reinterpret_cast<Number*>(vectors.data()), sizes, strides);
}

template <class From, class T, int K, int N>
void copy(const Tensor<From, N>& from, const Tensor<Vec<T, K>, N>& to, const Stream& stream) {
  copy(components(from), components(to), stream);
}

}  // namespace cudatensor
