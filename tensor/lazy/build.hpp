// Building expressions, which runs nothing. An operand is a view, a DeviceTensor, an expression, a
// number or a Vec. Tensors must outlive the expression, and have the same shape: if not, it throws.
#pragma once

#include "tensor/device_tensor.hpp"
#include "tensor/lazy/nodes.hpp"

namespace cudatensor {
namespace lazy {

template <class T>
inline constexpr bool kHasShape = std::is_base_of_v<Expression, T>;
template <class T, int N>
inline constexpr bool kHasShape<Tensor<T, N>> = true;
template <class T, int N>
inline constexpr bool kHasShape<DeviceTensor<T, N>> = true;

template <class T>
inline constexpr bool kIsConstant = kIsNumber<T> || kComponents<T> != 0;

/// If all are operands, and one of them at least has a shape.
template <class... Ts>
using IfOperands =
    std::enable_if_t<(kHasShape<std::decay_t<Ts>> || ...) &&
                         ((kHasShape<std::decay_t<Ts>> || kIsConstant<std::decay_t<Ts>>)&&...),
                     int>;

template <class T, int N>
Items<T, N> node_of(const Tensor<T, N>& view) {
  return {{{}, view.sizes()}, {}, view.data(), view.strides()};
}

template <class T, int N>
Items<T, N> node_of(DeviceTensor<T, N>& tensor) {
  return node_of(tensor.view());
}

template <class T, int N>
Items<const T, N> node_of(const DeviceTensor<T, N>& tensor) {
  return node_of(tensor.view());
}

/// It would be freed before the expression runs.
template <class T, int N>
void node_of(DeviceTensor<T, N>&& temporary) = delete;

template <class T, std::enable_if_t<kIsConstant<T>, int> = 0>
Constant<T> node_of(const T& value) {
  return {{}, {}, value};
}

template <class Node, std::enable_if_t<std::is_base_of_v<Expression, Node>, int> = 0>
Node node_of(const Node& node) {
  return node;
}

template <class Operand>
using NodeOf = decltype(node_of(std::declval<Operand>()));

template <class Node>
Sliced<Node> whole(const Node& node) {
  Sliced<Node> sliced{{{}, node.sizes}, node, {}, {}};
  std::fill_n(sliced.step.values, Node::kRank, 1);
  return sliced;
}

template <class T>
struct Cast {
  template <class Value, int K = kComponents<Value>>
  CUDATENSOR_HD auto operator()(const Value& value) const {
    return convert<std::conditional_t<K != 0 && kIsNumber<T>, Vec<T, K>, T>>(value);
  }
};

struct Negate {
  template <class Value>
  CUDATENSOR_HD auto operator()(const Value& value) const {
    return -value;
  }
};

}  // namespace lazy

// Types are promoted as in C++: uint8 minus an int is an int, and two 16-bit floats give a float.
#define CUDATENSOR_LAZY_OPERATOR(op, Name)                                               \
  namespace lazy {                                                                       \
  struct Name {                                                                          \
    template <class A, class B>                                                          \
    CUDATENSOR_HD auto operator()(const A& a, const B& b) const {                        \
      return a op b;                                                                     \
    }                                                                                    \
  };                                                                                     \
  }                                                                                      \
  template <class A, class B, lazy::IfOperands<A, B> = 0>                                \
  auto operator op(A&& a, B&& b) {                                                       \
    return lazy::mapped("operator" #op, lazy::Name{}, lazy::node_of(std::forward<A>(a)), \
                        lazy::node_of(std::forward<B>(b)));                              \
  }
CUDATENSOR_LAZY_OPERATOR(+, Add)
CUDATENSOR_LAZY_OPERATOR(-, Subtract)
CUDATENSOR_LAZY_OPERATOR(*, Multiply)
CUDATENSOR_LAZY_OPERATOR(/, Divide)
#undef CUDATENSOR_LAZY_OPERATOR

/// `function` of the operands' items.
template <class Function, class... Es, lazy::IfOperands<Es...> = 0>
auto map(const Function& function, Es&&... operands) {
  return lazy::mapped("map", function, lazy::node_of(std::forward<Es>(operands))...);
}

template <class E, lazy::IfOperands<E> = 0>
auto operator-(E&& operand) {
  return map(lazy::Negate{}, std::forward<E>(operand));
}

/// Each item, or each component of it, as a T; see convert().
template <class T, class E, lazy::IfOperands<E> = 0>
auto cast(E&& operand) {
  return map(lazy::Cast<T>{}, std::forward<E>(operand));
}

/// The operands' items side by side, as a Vec. Assigning to it gives each operand its component.
template <class... Es, lazy::IfOperands<Es...> = 0>
auto zip(Es&&... operands) {
  return lazy::mapped("zip", lazy::Gather{}, lazy::node_of(std::forward<Es>(operands))...);
}

/// The last axis, which has K items, as a Vec. It can be assigned to.
template <int K, class E, class Node = lazy::NodeOf<E>>
auto pixels(E&& operand) {
  constexpr int kRank = Node::kRank - 1;
  const Node node = lazy::node_of(std::forward<E>(operand));
  require(node.sizes[kRank] == K, "pixels: the last axis of ", shape_of(node.sizes), " is not ", K);
  Extents<kRank> sizes{};
  std::copy_n(node.sizes.values, kRank, sizes.values);
  return lazy::Pixels<K, Node>{{{}, sizes}, {}, node};
}

/// Every `step`th item of `axis` from `begin` up to, and without, `end`. It can be assigned to.
template <class E, class Node = lazy::NodeOf<E>>
auto slice(E&& operand, int axis, int64_t begin, int64_t end, int64_t step = 1) {
  auto part = lazy::whole(lazy::node_of(std::forward<E>(operand)));
  require(axis >= 0 && axis < Node::kRank && 0 <= begin && begin <= end &&
              end <= part.sizes[axis] && step > 0,
          "slice: ", begin, " to ", end, " by ", step, " of axis ", axis,
          " does not fit the shape ", shape_of(part.sizes));
  part.sizes[axis] = divide_up(end - begin, step);
  part.first[axis] = begin;
  part.step[axis] = step;
  return part;
}

/// Every `steps[axis]`th item of each axis, from the first. It can be assigned to.
template <class E, int N, class Node = lazy::NodeOf<E>>
auto stride(E&& operand, const int64_t (&steps)[N]) {
  static_assert(N == Node::kRank, "stride needs one step for each axis");
  auto part = lazy::whole(lazy::node_of(std::forward<E>(operand)));
  for (int axis = 0; axis < N; ++axis) {
    require(steps[axis] > 0, "stride: a step is ", steps[axis], "; it must be 1 or more");
    part.sizes[axis] = divide_up(part.sizes[axis], steps[axis]);
    part.step[axis] = steps[axis];
  }
  return part;
}

/// The items that `function` returns for each index, which it takes as one int64_t for each axis.
template <int N, class Function>
auto for_index(const Extents<N>& sizes, const Function& function) {
  shape_of(sizes).count();  // Throws on sizes that make no sense.
  return lazy::ForIndex<N, Function>{{{}, sizes}, {}, function};
}

template <int N, class Function>
auto for_index(const int64_t (&sizes)[N], const Function& function) {
  return for_index(extents(sizes), function);
}

}  // namespace cudatensor
