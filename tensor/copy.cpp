#include "tensor/copy.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "tensor/copy_plan.hpp"
#include "tensor/runtime.hpp"

namespace cudatensor {
namespace {

// Neighbouring axes become one loop where both views allow.
CopyPlan make_plan(const AnyConstTensor& from, const AnyTensor& to) {
  const int64_t item = size_of(from.dtype());
  CopyPlan plan{static_cast<const std::byte*>(from.data()), static_cast<std::byte*>(to.data()),
                item};
  for (int axis = from.rank() - 1; axis >= 0; --axis) {
    const CopyPlan::Loop outer{from.size(axis), from.stride(axis) * item, to.stride(axis) * item};
    const CopyPlan::Loop inner =
        plan.depth > 0 ? plan.loops[plan.depth - 1] : CopyPlan::Loop{plan.run, 1, 1};
    if (outer.size == 1 || (outer.from_step == inner.size * inner.from_step &&
                            outer.to_step == inner.size * inner.to_step)) {
      (plan.depth > 0 ? plan.loops[plan.depth - 1].size : plan.run) *= outer.size;
    } else {
      plan.loops[plan.depth++] = outer;
    }
  }
  return plan;
}

// Whether one transfer of rows does the innermost loop.
bool has_rows(const CopyPlan& plan) {
  const auto [least, most] = std::minmax(plan.loops[0].from_step, plan.loops[0].to_step);
  return least >= plan.run && most <= INT32_MAX;
}

// A GPU's copy engines take a call for each outer index, and as long for a short row as a long one.
bool suits_copy_engines(const CopyPlan& plan) {
  constexpr int64_t kShortRow = 64;
  constexpr int64_t kManyRows = 16'384;
  return plan.depth == 0 || (plan.depth == 1 && has_rows(plan) &&
                             (plan.run >= kShortRow || plan.loops[0].size <= kManyRows));
}

void transfer(const CopyPlan& plan, const Stream& stream) {
  if (plan.depth == 0) return copy_bytes(plan.from, plan.to, plan.run, stream);
  const CopyPlan::Loop& loop = plan.loops[plan.depth - 1];
  if (plan.depth == 1 && has_rows(plan)) {
    const RowCopy rows{plan.to,
                       static_cast<size_t>(loop.to_step),
                       plan.from,
                       static_cast<size_t>(loop.from_step),
                       static_cast<size_t>(plan.run),
                       static_cast<size_t>(loop.size)};
    return stream.device().runtime().copy(rows, stream.handle());
  }
  CopyPlan inner = plan;
  --inner.depth;
  for (int64_t i = 0; i < loop.size; ++i) {
    inner.from = plan.from + i * loop.from_step;
    inner.to = plan.to + i * loop.to_step;
    transfer(inner, stream);
  }
}

// The axes of `view`, from the longest stride to the shortest.
Shape memory_order(const AnyConstTensor& view) {
  int64_t axes[kMaxRank];
  std::iota(axes, axes + view.rank(), 0);
  std::stable_sort(axes, axes + view.rank(), [&](int a, int b) {
    return std::abs(view.stride(a)) > std::abs(view.stride(b));
  });
  return {axes, axes + view.rank()};
}

// Between a GPU and the host, a kernel rearranges the items on the GPU's side, where they pass
// through a dense tensor in the host's order.
void copy_scattered(const AnyConstTensor& from, const AnyTensor& to, const Stream& stream) {
  if constexpr (kWithCuda) {
    const bool from_gpu = kernels_reach(from.data(), stream);
    const bool to_gpu = kernels_reach(to.data(), stream);
    const auto by = [](bool kernel) { return kernel ? copy_by_kernel : transfer; };
    if (from_gpu == to_gpu) return by(to_gpu)(make_plan(from, to), stream);

    const Shape order = memory_order(from_gpu ? to : from);
    const Allocation memory = stream.scratch(from.count() * size_of(from.dtype()));
    const AnyTensor dense(memory.data(), from.dtype(), from.permute(order).shape());
    by(from_gpu)(make_plan(from.permute(order), dense), stream);
    by(to_gpu)(make_plan(dense, to.permute(order)), stream);
  }
}

}  // namespace

void copy_bytes(const void* from, void* to, size_t bytes, const Stream& stream) {
  if (bytes > 0) stream.device().runtime().copy({to, 0, from, 0, bytes, 1}, stream.handle());
}

void zero_bytes(void* data, size_t bytes, const Stream& stream) {
  if (bytes > 0) stream.device().runtime().zero(data, bytes, stream.handle());
}

void copy(const AnyConstTensor& from, const AnyTensor& to, const Stream& stream) {
  require(from.dtype() == to.dtype() && from.shape() == to.shape(), "copy: ", from.dtype(),
          from.shape(), " does not match ", to.dtype(), to.shape());
  if (from.count() == 0) return;
  const CopyPlan plan = make_plan(from, to);
  if (stream.is_cuda() && !suits_copy_engines(plan)) return copy_scattered(from, to, stream);
  transfer(plan, stream);
}

Allocation upload_arguments(const void* from, size_t bytes, const Stream& stream) {
  // CUDA stages pageable memory before it returns, and up to this size without waiting.
  constexpr size_t kPiece = size_t{64} * 1024;
  Allocation table = stream.scratch(bytes);
  for (size_t at = 0; at < bytes; at += kPiece) {
    copy_bytes(static_cast<const char*>(from) + at, static_cast<char*>(table.data()) + at,
               std::min(kPiece, bytes - at), stream);
  }
  return table;
}

}  // namespace cudatensor
