// Slots, and the way from a box in an image to a region on its frame.
#include <algorithm>
#include <cstring>

#include "gst/api/boundary.hpp"
#include "gst/core/identity.hpp"
#include "gst/core/meta.hpp"
#include "gst/core/regions.hpp"

using namespace cudatensor;
using namespace cudatensor::gst;

namespace {

// The struct as it was first released. Fields after these may be missing from a caller's.
constexpr size_t kFirstSlotSize = offsetof(GstCudaTensorSlot, region_id) + sizeof(gint64);

template <class CallersSlot>
CallersSlot& initialised(CallersSlot* slot) {
  CallersSlot& callers = given(slot, "slot");
  require(callers.struct_size >= kFirstSlotSize, "the slot's struct_size is ", callers.struct_size,
          "; start from GST_CUDA_TENSOR_SLOT_INIT");
  return callers;
}

GstCudaTensorRect to_c(const Rect& rect) { return {rect.x, rect.y, rect.width, rect.height}; }

GstClockTime to_c(const std::optional<int64_t>& time) {
  return time ? static_cast<GstClockTime>(*time) : GST_CLOCK_TIME_NONE;
}

void describe(const Slot& slot, GstCudaTensorSlot& out) {
  const Size size = slot.size.value_or(Size{});
  const Region region = slot.region.value_or(Region{});
  GstCudaTensorSlot whole{.struct_size = out.struct_size,
                          .name = slot.name ? slot.name->c_str() : nullptr,
                          .source = slot.source,
                          .discont = slot.discont,
                          .frame = slot.frame,
                          .pts = to_c(slot.pts),
                          .running_time = to_c(slot.running_time),
                          .time = slot.time,
                          .has_size = slot.size.has_value(),
                          .has_content = slot.content.has_value(),
                          .has_to_frame = slot.to_frame.has_value(),
                          .has_region = slot.region.has_value(),
                          .width = size.width,
                          .height = size.height,
                          .content = to_c(slot.content.value_or(Rect{})),
                          .region = to_c(region.rect),
                          .region_id = region.id,
                          .position = to_c(slot.position),
                          .region_label = region.label ? region.label->c_str() : nullptr,
                          .region_is_object = region.is_object,
                          .captured = slot.captured.value_or(0)};
  if (slot.to_frame) std::copy(slot.to_frame->begin(), slot.to_frame->end(), whole.to_frame);
  std::memcpy(&out, &whole, std::min(out.struct_size, sizeof whole));
}

GstBuffer* frame_for(GstBuffer* buffer, const GstCudaTensorSlot* slot) {
  require(described_payload(buffer) == nullptr,
          "the buffer holds a tensor, and no frame to put a region on; keep the frames with "
          "cudaresize output=attach");
  if (!is_frame_batch(buffer)) return buffer;
  require(slot != nullptr, "a region in a frame batch needs a slot, to say which frame it is on");
  const GstCudaTensorSlot& wanted = initialised(slot);
  const auto frames = frames_of(buffer);
  const auto has_number = [&](const VideoFrame& frame) {
    return frame.slot.source == wanted.source && frame.slot.frame == wanted.frame;
  };
  // The caller may have filled in only the source and the number.
  auto found = std::ranges::find_if(frames, [&](const VideoFrame& frame) {
    return has_number(frame) && to_c(frame.slot.pts) == wanted.pts;
  });
  if (found == frames.end()) found = std::ranges::find_if(frames, has_number);
  if (found == frames.end())
    throw NotFound(concat("the batch has no frame ", wanted.frame, " of source ", wanted.source));
  return writable_frame(buffer, found - frames.begin());
}

}  // namespace

guint gst_cuda_tensor_get_n_slots(const GstCudaTensor* tensor) {
  g_return_val_if_fail(tensor != nullptr, 0);
  return std::min<int64_t>(tensor->slot_count(), G_MAXUINT);
}

gboolean gst_cuda_tensor_get_slot(const GstCudaTensor* tensor, guint index, GstCudaTensorSlot* slot,
                                  GError** error) {
  return guard(error, [&] {
    const guint count = gst_cuda_tensor_get_n_slots(&given(tensor, "tensor"));
    require(index < count, "there is no slot ", index, " among ", count);
    describe(tensor->slot(index), initialised(slot));
  });
}

GstCudaTensor* gst_cuda_tensor_select_slots(const GstCudaTensor* tensor, const guint* indices,
                                            guint n_indices, GError** error) {
  return guard(error, [&] {
    const guint count = gst_cuda_tensor_get_n_slots(&given(tensor, "tensor"));
    require(indices != nullptr || n_indices == 0, "indices is NULL");
    std::vector<Slot> slots;
    for (const guint index : std::span(indices, n_indices)) {
      require(index < count, "there is no slot ", index, " among ", count);
      const Slot slot = tensor->slot(index);
      const Rows earlier = rows_of(slot, slots);
      require(earlier.empty() || earlier.end == slots.size(), "the rows of frame ", slot.frame,
              " of source ", slot.source, " must be next to one another");
      slots.push_back(slot);
    }
    SharedTensor selection = tensor_of_slots(make_table(std::move(slots)));
    selection.storage = tensor->storage;  // For its CUDA context.
    return new GstCudaTensor(std::move(selection));
  });
}

guint gst_cuda_tensor_batch_get_n_frames(GstBuffer* batch) {
  g_return_val_if_fail(GST_IS_BUFFER(batch), 0);
  return guard(nullptr, [&] { return is_frame_batch(batch) ? frames_of(batch).size() : 0; });
}

gboolean gst_cuda_tensor_batch_get_slot(GstBuffer* batch, guint index, GstCudaTensorSlot* slot,
                                        GError** error) {
  return guard(error, [&] {
    const auto frames = frames_of(&given(batch, "batch"));
    require(index < frames.size(), "there is no frame ", index, " among ", frames.size());
    describe(frames[index].slot, initialised(slot));
  });
}

gboolean gst_cuda_tensor_slot_map_box(const GstCudaTensorSlot* slot, GstCudaTensorBox* box,
                                      GError** error) {
  return guard(error, [&] {
    require(initialised(slot).has_to_frame,
            "the slot has no to_frame: it is not of an image, or shows nothing of its frame");
    const auto& [a, b, c, d, e, f] = slot->to_frame;
    const auto [left, top, right, bottom] = given(box, "box");
    // A turn or a mirror swaps the corners.
    const auto [x0, x1] = std::minmax({a * left + b * top + c, a * right + b * bottom + c});
    const auto [y0, y1] = std::minmax({d * left + e * top + f, d * right + e * bottom + f});
    *box = {x0, y0, x1, y1};
  });
}

gboolean gst_cuda_tensor_add_region(GstBuffer* buffer, const GstCudaTensorSlot* slot,
                                    const GstCudaTensorBox* box, gint id, const gchar* label,
                                    GError** error) {
  return guard(error, [&] {
    const auto [left, top, right, bottom] = given(box, "box");
    const Box edges{left, top, right, bottom};
    edges.check();
    add_region(frame_for(&writable(buffer), slot),
               {.id = id, .rect = edges.rounded(), .label = share_text(label ? label : "")});
  });
}
