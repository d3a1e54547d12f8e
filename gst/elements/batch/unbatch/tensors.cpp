#include "gst/elements/batch/unbatch/tensors.hpp"

#include <algorithm>
#include <map>

#include "gst/core/meta.hpp"

namespace cudatensor::gst {
namespace {

struct Rows {
  int64_t first = 0;
  SlotTable slots;
};

// A frame's slots are next to one another.
Rows rows_of(const Slot& frame, const std::vector<Slot>& slots) {
  const auto is_own = [&](const Slot& slot) {
    return slot.source == frame.source && slot.frame == frame.frame;
  };
  const auto first = std::find_if(slots.begin(), slots.end(), is_own);
  const auto last = std::find_if_not(first, slots.end(), is_own);
  return {first == last ? 0 : first - slots.begin(),
          std::make_shared<const std::vector<Slot>>(first, last)};
}

SharedTensor slice(SharedTensor tensor, const Rows& rows) {
  tensor.type.shape[0] = 1;
  tensor.offset += rows.first * tensor.type.bytes();
  tensor.type.shape[0] = std::ssize(*rows.slots);
  tensor.slots = rows.slots;
  return tensor;
}

}  // namespace

std::vector<SharedTensor> tensors_of_frame(const Input& batch, size_t index) {
  const Slot& frame = batch.frames()[index].slot;
  // Tensors that share a table in the batch share one in the frame too.
  std::map<SlotTable, Rows> known;
  std::vector<SharedTensor> tensors;
  for (SharedTensor tensor : attached_tensors(batch.buffer())) {
    Shape& shape = tensor.type.shape;
    if (!tensor.slots) {
      shape = in_rows(shape);
      if (shape[0] != batch.capacity() && shape[0] != std::ssize(batch.frames())) continue;
    }
    Rows& rows = known[tensor.slots];
    if (!rows.slots) {
      rows = tensor.slots ? rows_of(frame, *tensor.slots)
                          : Rows{static_cast<int64_t>(index),
                                 std::make_shared<const std::vector<Slot>>(1, frame)};
    }
    tensors.push_back(slice(std::move(tensor), rows));
  }
  return tensors;
}

}  // namespace cudatensor::gst
