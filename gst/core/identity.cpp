#include "gst/core/identity.hpp"

#include "gst/core/meta.hpp"
#include "gst/core/value_meta.hpp"

namespace cudatensor::gst {
namespace {

struct Stamp {
  static constexpr const char* kName = "GstCudaFrameStampMeta";
  Slot slot;
  int64_t rows = 1;
};

struct CutFrom {
  static constexpr const char* kName = "GstCudaRegionCutMeta";
  Cut cut;
};

SlotTable slots_of_batch(GstBuffer* batch) {
  const std::span<const VideoFrame> frames = frames_of(batch);
  std::vector<Slot> slots;
  slots.reserve(frames.size());
  for (const VideoFrame& frame : frames) slots.push_back(frame.slot);
  return make_table(std::move(slots));
}

}  // namespace

void stamp(GstBuffer* buffer, Slot slot, int64_t rows) {
  slot.size.reset();
  Meta<Stamp>::find_or_add(buffer) = {std::move(slot), rows};
}

const Slot* find_stamp(GstBuffer* buffer) {
  const Stamp* found = Meta<Stamp>::find(buffer);
  return found != nullptr ? &found->slot : nullptr;
}

void set_origin(GstBuffer* buffer, Origin origin) {
  Meta<Origin>::find_or_add(buffer) = std::move(origin);
}

const Origin* find_origin(GstBuffer* buffer) { return Meta<Origin>::find(buffer); }

void set_cut(GstBuffer* buffer, Cut cut) {
  Meta<CutFrom>::find_or_add(buffer).cut = std::move(cut);
}

const Cut* find_cut(GstBuffer* buffer) {
  const CutFrom* found = Meta<CutFrom>::find(buffer);
  return found != nullptr ? &found->cut : nullptr;
}

const SharedTensor* find_image_of_frames(GstBuffer* buffer) {
  for (const SharedTensor* image : {find_attached(buffer, "image"), described_payload(buffer)}) {
    if (image == nullptr || !image->slots || image->is_of_regions()) continue;
    if (!is_frame_batch(buffer) || image->slots->size() == frames_of(buffer).size()) return image;
  }
  return nullptr;
}

SlotTable frame_slots(GstBuffer* buffer) {
  if (const Cut* cut = find_cut(buffer)) return cut->frames;
  if (const SharedTensor* image = find_image_of_frames(buffer)) return image->slots;
  if (is_frame_batch(buffer)) return slots_of_batch(buffer);
  const Stamp* stamped = Meta<Stamp>::find(buffer);
  if (stamped == nullptr) return nullptr;
  const SharedTensor numbered{.type = {DType::uint8, {stamped->rows, 0}},
                              .first_slot = std::make_shared<const Slot>(stamped->slot)};
  return numbered.listed_slots();
}

void inherit_slots(SharedTensor& result, const SharedTensor& input) {
  if (!input.slots && !input.first_slot) return;
  Shape& shape = result.type.shape;
  const int64_t rows = input.type.shape[0];
  if (rows == 1) shape = in_rows(shape);
  if (shape[0] == rows || shape[0] == input.slot_count()) return result.share_slots_of(input);
  result.first_slot =
      std::make_shared<const Slot>(Slot{.source = Slot::kNoSource, .time = g_get_real_time()});
}

void assign_slots(SharedTensor& tensor, GstBuffer* buffer) {
  if (tensor.slots || tensor.first_slot) return;
  if (const SharedTensor* payload = described_payload(buffer))
    return inherit_slots(tensor, *payload);
  if (!is_frame_batch(buffer)) return;
  SharedTensor frames = tensor_of_slots(slots_of_batch(buffer));
  frames.type.shape[0] = batch_capacity(buffer);
  inherit_slots(tensor, frames);
}

SharedTensor tensor_of_slots(SlotTable slots) {
  static const auto nothing = std::make_shared<Storage>(nullptr, 0, nullptr);
  const TensorType type{DType::uint8, {std::ssize(*slots), 0}};
  return {.type = type, .storage = nothing, .slots = std::move(slots)};
}

}  // namespace cudatensor::gst
