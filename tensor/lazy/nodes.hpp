// What an expression is made of. A node has a rank and sizes, can `load` what the item at an index
// needs and `compute` the item from that, and may be able to `write` it. It holds its operands by
// value and owns no memory, so a whole expression is one kernel argument.
#pragma once

#include <algorithm>
#include <cstddef>
#include <type_traits>
#include <utility>

#include "tensor/extents.hpp"
#include "tensor/vec.hpp"

namespace cudatensor {

/// The base of every node.
struct Expression {};

namespace lazy {

template <int N>
using Index = Extents<N>;

template <class Node, int N>
CUDATENSOR_HD auto read(const Node& node, const Index<N>& index) {
  return node.compute(node.load(index));
}

template <class Node>
using ValueOf = decltype(read(std::declval<const Node&>(), Index<Node::kRank>{}));

/// A node whose item is just what it loads.
struct Leaf {
  template <class Value>
  static CUDATENSOR_HD Value compute(const Value& loaded) {
    return loaded;
  }
};

/// A number or a Vec, which fits any shape.
template <class T>
struct Constant : Expression, Leaf {
  static constexpr int kRank = 0;
  T value;

  template <int N>
  CUDATENSOR_HD T load(const Index<N>& /*index*/) const {
    return value;
  }
};

template <int N>
struct Shaped : Expression {
  static constexpr int kRank = N;
  Extents<N> sizes;
};

/// The sizes that all of `nodes` but the constants have. Throws if they differ.
template <class... Nodes>
auto common_shape(const char* operation, const Nodes&... nodes) {
  constexpr int kRank = std::max({Nodes::kRank...});
  static_assert(kRank > 0, "one operand at least must be a tensor or an expression");
  static_assert(((Nodes::kRank == 0 || Nodes::kRank == kRank) && ...),
                "the operands differ in their number of axes");
  const Shaped<kRank>* first = nullptr;
  const auto compare = [&](const auto& node) {
    if constexpr (std::decay_t<decltype(node)>::kRank > 0) {
      if (first == nullptr) first = &node;
      require(shape_of(first->sizes) == shape_of(node.sizes), operation, ": the shapes ",
              shape_of(first->sizes), " and ", shape_of(node.sizes), " differ");
    }
  };
  (compare(nodes), ...);
  return *first;
}

template <class T, int N>
struct Items : Shaped<N>, Leaf {
  T* data;
  Extents<N> strides;

  CUDATENSOR_HD T& item(const Index<N>& index) const {
    int64_t offset = 0;
    for (int axis = 0; axis < N; ++axis) offset += index[axis] * strides[axis];
    return data[offset];
  }

  CUDATENSOR_HD std::remove_const_t<T> load(const Index<N>& index) const { return item(index); }

  template <class Value>
  CUDATENSOR_HD void write(const Index<N>& index, const Value& value) const {
    static_assert(!std::is_const_v<T>, "a view of const items cannot be assigned to");
    item(index) = convert<T>(value);
  }
};

template <class Function, int N, size_t... Axes>
CUDATENSOR_HD auto call_with(const Function& function, const Index<N>& index,
                             std::index_sequence<Axes...> /*axes*/) {
  return function(index[Axes]...);
}

template <int N, class Function>
struct ForIndex : Shaped<N>, Leaf {
  Function function;

  CUDATENSOR_HD auto load(const Index<N>& index) const {
    return call_with(function, index, std::make_index_sequence<N>());
  }
};

/// Item i of each axis is item `first + i * step` of the inner node.
template <class Inner, int N = Inner::kRank>
struct Sliced : Shaped<N> {
  Inner inner;
  Index<N> first;
  Index<N> step;

  CUDATENSOR_HD Index<N> within(Index<N> index) const {
    for (int axis = 0; axis < N; ++axis) index[axis] = first[axis] + index[axis] * step[axis];
    return index;
  }

  CUDATENSOR_HD auto load(const Index<N>& index) const { return inner.load(within(index)); }

  template <class Loaded>
  CUDATENSOR_HD auto compute(const Loaded& loaded) const {
    return inner.compute(loaded);
  }

  template <class Value>
  CUDATENSOR_HD void write(const Index<N>& index, const Value& value) const {
    inner.write(within(index), value);
  }
};

/// The inner node's last axis, as a Vec.
template <int K, class Inner, int N = Inner::kRank - 1>
struct Pixels : Shaped<N>, Leaf {
  using Pixel = Vec<ValueOf<Inner>, K>;
  Inner inner;

  static CUDATENSOR_HD Index<N + 1> within(const Index<N>& index, int channel) {
    Index<N + 1> longer{};
    for (int axis = 0; axis < N; ++axis) longer[axis] = index[axis];
    longer[N] = channel;
    return longer;
  }

  CUDATENSOR_HD Pixel load(const Index<N>& index) const {
    Pixel pixel{};
    for (int i = 0; i < K; ++i) pixel[i] = read(inner, within(index, i));
    return pixel;
  }

  template <class Value>
  CUDATENSOR_HD void write(const Index<N>& index, const Value& value) const {
    const auto pixel = convert<Pixel>(value);
    for (int i = 0; i < K; ++i) inner.write(within(index, i), pixel[i]);
  }
};

// std::tuple cannot be used on a GPU without a flag that users would have to pass.
template <size_t Place, class T>
struct Member {
  T value;
};

template <class... Members>
struct Tuple : Members... {};

template <size_t Place, class T>
CUDATENSOR_HD const T& get(const Member<Place, T>& member) {
  return member.value;
}

/// The function that makes a Mapped a zip.
struct Gather {
  template <class... Values>
  CUDATENSOR_HD auto operator()(const Values&... values) const {
    using Common = std::common_type_t<Values...>;
    return Vec<Common, sizeof...(Values)>{{convert<Common>(values)...}};
  }
};

template <int N, class Function, class Places, class... Nodes>
struct Mapped;

template <int N, class Function, size_t... Places, class... Nodes>
struct Mapped<N, Function, std::index_sequence<Places...>, Nodes...> : Shaped<N> {
  using Loaded = Tuple<Member<Places, decltype(std::declval<Nodes>().load(Index<N>{}))>...>;
  Function function;
  Tuple<Member<Places, Nodes>...> operands;

  CUDATENSOR_HD Loaded load(const Index<N>& index) const {
    return {{get<Places>(operands).load(index)}...};
  }

  CUDATENSOR_HD auto compute(const Loaded& loaded) const {
    return function(get<Places>(operands).compute(get<Places>(loaded))...);
  }

  template <class Value>
  CUDATENSOR_HD void write(const Index<N>& index, const Value& value) const {
    static_assert(std::is_same_v<Function, Gather>, "a computed value cannot be assigned to");
    static_assert(kComponents<Value> == 0 || kComponents<Value> == sizeof...(Nodes),
                  "zip needs one tensor for each component");
    (get<Places>(operands).write(index, component(value, Places)), ...);
  }
};

template <class Function, class... Nodes>
auto mapped(const char* operation, const Function& function, const Nodes&... nodes) {
  const auto shape = common_shape(operation, nodes...);
  using Node =
      Mapped<decltype(shape)::kRank, Function, std::index_sequence_for<Nodes...>, Nodes...>;
  return Node{shape, function, {{nodes}...}};
}

}  // namespace lazy
}  // namespace cudatensor
