#pragma once

#include "tensor/any_tensor.hpp"
#include "tensor/stream.hpp"

namespace cudatensor {

enum class Order { ascending, descending };

enum class NanPlace {
  greatest,  ///< Above infinity, as in torch.
  last,      ///< Last in both orders.
};

struct SortOptions {
  Order order = Order::ascending;
  int axis = -1;  ///< A negative one counts from the end.
  NanPlace nan = NanPlace::greatest;
  bool softmax = false;  ///< Values become float32 probabilities over the whole row.
};

/// Sorts each row along an axis. Ties keep their input order in both directions, and -0 equals +0.
///
/// `values` has the input's type, or float32 with `softmax`, and `indices` is int32. Both have the
/// input's shape, except that they may be shorter along the axis: that length is k, and the first k
/// are then selected without sorting the rest. No two of the views overlap.
void argsort(const AnyConstTensor& input, const AnyTensor& values, const AnyTensor& indices,
             const SortOptions& options, const Stream& stream);

}  // namespace cudatensor
