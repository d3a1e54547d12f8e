// Lazy expressions: build one from what lazy/build.hpp offers, and run it with a function below.
//
// Compiled by nvcc, the same code runs on whichever backend its stream is on. Any other compiler
// gives the CPU alone. Pass -fopenmp for more than one thread there.
#pragma once

#include "tensor/fetch.hpp"
#include "tensor/lazy/build.hpp"
#include "tensor/lazy/cpu.hpp"

// CUDATENSOR_LAMBDA starts a lambda for both backends; nvcc needs --extended-lambda for it. The
// namespaces keep the two compilers' versions of a function apart within one program.
#ifdef __CUDACC__
#include "tensor/lazy/cuda.cuh"
#define CUDATENSOR_LAMBDA [=] __host__ __device__
#define CUDATENSOR_BACKENDS both_backends
#else
#define CUDATENSOR_LAMBDA [=]
#define CUDATENSOR_BACKENDS cpu_backend
#endif

namespace cudatensor {

inline constexpr const char* kNeedsNvcc =
    ": the stream is on a GPU, and this code was not compiled by nvcc";

inline namespace CUDATENSOR_BACKENDS {

/// Runs `source`, and writes it to `target` converted to that one's type: one kernel, and no
/// temporary. An item of the target may be read only for its own index.
template <class Target, class Source>
void assign(Target&& target, Source&& source, const Stream& stream) {
  const auto to = lazy::node_of(target);
  const auto from = lazy::node_of(source);
  const auto sizes = lazy::common_shape("assign", to, from).sizes;
#ifdef __CUDACC__
  if (stream.is_cuda()) return lazy::run_on_cuda(sizes, from, to, stream);
#endif
  require(!stream.is_cuda(), "assign", kNeedsNvcc);
  lazy::run_on_cpu(sizes, from, to);
}

/// Runs `source` into a new tensor.
template <class Source>
auto persistent(Source&& source, const Stream& stream, MemorySpace space = MemorySpace::device) {
  auto node = lazy::node_of(source);
  using Node = decltype(node);
  DeviceTensor<lazy::ValueOf<Node>, Node::kRank> tensor(node.sizes, stream, space);
  assign(tensor, node, stream);
  return tensor;
}

/// Combines all items, converted to T, into `*result`, which the stream's device must be able to
/// write. `combine` is associative and commutative, and `identity` changes nothing under it. On one
/// backend, the same input gives the same bits.
template <class Source, class T, class Combine>
void reduce_all(Source&& source, T identity, const Combine& combine, T* result,
                const Stream& stream) {
  const auto node = lazy::node_of(source);
  const lazy::Fold<T, Combine> empty{identity, combine};
#ifdef __CUDACC__
  if (stream.is_cuda()) return lazy::fold_on_cuda(node, empty, result, stream);
#endif
  require(!stream.is_cuda(), "reduce_all", kNeedsNvcc);
  *result = lazy::fold_on_cpu(node, empty);
}

/// Waits for the stream, and returns the result.
template <class Source, class T, class Combine>
T reduce_all(Source&& source, T identity, const Combine& combine, const Stream& stream) {
  return fetch_result<T>([&](T* result) { reduce_all(source, identity, combine, result, stream); },
                         stream);
}

/// In float64, so that it never wraps; of pixels, for each component. Waits for the stream.
template <class Node, std::enable_if_t<std::is_base_of_v<Expression, Node>, int> = 0>
auto sum(const Node& expression, const Stream& stream) {
  using Total = decltype(lazy::Cast<double>{}(lazy::ValueOf<Node>{}));
  return reduce_all(expression, Total{}, lazy::Add{}, stream);
}

}  // namespace CUDATENSOR_BACKENDS
}  // namespace cudatensor

#undef CUDATENSOR_BACKENDS
