#include "tensor/copy.hpp"

#include <algorithm>

#include "tensor/runtime.hpp"

namespace cudatensor {
namespace {

struct Axis {
  int64_t size;
  int64_t from_step;  // In bytes.
  int64_t to_step;
};

// Outermost first, with neighbours merged where both views allow. The last axis counts bytes.
std::vector<Axis> merged_axes(const AnyConstTensor& from, const AnyTensor& to) {
  const int64_t item = size_of(from.dtype());
  std::vector<Axis> axes = {{item, 1, 1}};
  for (int axis = from.rank() - 1; axis >= 0; --axis) {
    const Axis outer{from.size(axis), from.stride(axis) * item, to.stride(axis) * item};
    Axis& inner = axes.back();
    if (outer.size == 1 || (outer.from_step == inner.size * inner.from_step &&
                            outer.to_step == inner.size * inner.to_step)) {
      inner.size *= outer.size;
    } else {
      axes.push_back(outer);
    }
  }
  std::reverse(axes.begin(), axes.end());
  return axes;
}

void copy_axes(const char* from, char* to, const Axis* axis, const Axis* run,
               const Stream& stream) {
  if (axis == run) return copy_bytes(from, to, run->size, stream);
  if (axis + 1 == run && std::min(axis->from_step, axis->to_step) >= run->size) {
    const RowCopy rows{to,
                       static_cast<size_t>(axis->to_step),
                       from,
                       static_cast<size_t>(axis->from_step),
                       static_cast<size_t>(run->size),
                       static_cast<size_t>(axis->size)};
    return stream.device().runtime().copy(rows, stream.handle());
  }
  for (int64_t i = 0; i < axis->size; ++i) {
    copy_axes(from + i * axis->from_step, to + i * axis->to_step, axis + 1, run, stream);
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
  const std::vector<Axis> axes = merged_axes(from, to);
  copy_axes(static_cast<const char*>(from.data()), static_cast<char*>(to.data()), &axes.front(),
            &axes.back(), stream);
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
