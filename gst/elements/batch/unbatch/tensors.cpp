#include "gst/elements/batch/unbatch/tensors.hpp"

#include <map>

#include "gst/core/meta.hpp"

namespace cudatensor::gst {
namespace {

// The slots were made before the frame entered the batch. Returns whether any had to change.
bool rename_slots(SharedTensor& tensor, const Slot& frame) {
  if (tensor.is_of_no_source() || tensor.slot_count() == 0) return false;
  const auto rename = [&](Slot slot) {
    slot.source = frame.source;
    slot.name = frame.name;
    return slot;
  };
  if (tensor.first_slot)
    tensor.first_slot = std::make_shared<const Slot>(rename(*tensor.first_slot));
  if (tensor.slots) {
    std::vector<Slot> slots = *tensor.slots;
    for (Slot& slot : slots) slot = rename(slot);
    tensor.slots = make_table(std::move(slots));
  }
  return tensor.slots || tensor.first_slot;
}

struct Part {
  Rows rows;
  SlotTable slots;
};

SharedTensor slice(SharedTensor tensor, const Part& part) {
  tensor.type.shape[0] = 1;
  tensor.offset += part.rows.begin * tensor.type.bytes();
  tensor.type.shape[0] = std::ssize(*part.slots);
  tensor.slots = part.slots;
  return tensor;
}

}  // namespace

std::vector<SharedTensor> tensors_of_frame(const Input& batch, size_t index) {
  const VideoFrame& frame = batch.frames()[index];
  std::vector<SharedTensor> tensors;
  for (SharedTensor own : attached_tensors(frame.buffer.get())) {
    if (rename_slots(own, frame.slot)) tensors.push_back(std::move(own));
  }
  // Tensors that share a table in the batch share one in the frame too.
  std::map<SlotTable, Part> known;
  for (SharedTensor tensor : attached_tensors(batch.buffer())) {
    if (!tensor.slots) tensor = *batch.find(tensor.name);
    if (!tensor.slots) continue;
    Part& part = known[tensor.slots];
    if (!part.slots) {
      part.rows = rows_of(frame.slot, *tensor.slots);
      const Slot* slots = tensor.slots->data();
      part.slots = make_table({slots + part.rows.begin, slots + part.rows.end});
    }
    tensors.push_back(slice(std::move(tensor), part));
  }
  return tensors;
}

}  // namespace cudatensor::gst
