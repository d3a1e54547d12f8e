// Which frames a buffer stands for, and which of them the rows of a tensor come from.
#pragma once

#include "gst/core/ref.hpp"
#include "gst/core/shared_tensor.hpp"

namespace cudatensor::gst {

/// Marks a writable video buffer as this frame, or a plain tensor's `rows` as it and those after
/// it. The mark survives copies and converters. It leaves out the size, which those may change.
void stamp(GstBuffer* buffer, Slot slot, int64_t rows = 1);

/// Null if none of our elements has passed the buffer on.
const Slot* find_stamp(GstBuffer* buffer);

/// What cudaurisrc knows of a frame. It is no stamp, and the first that is made takes it over.
struct Origin {
  static constexpr const char* kName = "GstCudaFrameOriginMeta";

  std::optional<int64_t> arrival;  ///< A camera's, before it was decoded. As Slot::time.
  std::optional<int64_t> captured;
  uint64_t skipped = 0;  ///< How many of its frames were left out just before this one.
  std::shared_ptr<Footage> footage;
  int64_t footage_time = 0;
};

/// The buffer must be writable.
void set_origin(GstBuffer* buffer, Origin origin);

/// Null if it has none.
const Origin* find_origin(GstBuffer* buffer);

/// What a tensor of regions was cut from.
struct Cut {
  SlotTable frames;        ///< Those without a region too.
  bool continues = false;  ///< The last frame has more regions in the next buffer.
};

/// The buffer must be writable.
void set_cut(GstBuffer* buffer, Cut cut);

/// Null unless the buffer's payload was cut from frames that did not go on with it.
const Cut* find_cut(GstBuffer* buffer);

/// The tensor "image", else the payload, provided that it has a slot for each of the buffer's
/// frames; otherwise null. A payload has no storage here.
const SharedTensor* find_image_of_frames(GstBuffer* buffer);

/// One slot for each frame that the buffer holds, or that its tensor was made from. Null if that is
/// not known.
SlotTable frame_slots(GstBuffer* buffer);

/// Gives a result the slots of `input` if it has a row for each of that tensor's rows, or for each
/// of its slots. Otherwise the result belongs to no source.
void inherit_slots(SharedTensor& result, const SharedTensor& input);

/// For a tensor that has no slots: the same, with the buffer's frames or its payload as the input.
/// It does nothing if the buffer is video or plain bytes.
void assign_slots(SharedTensor& tensor, GstBuffer* buffer);

/// A tensor with no items, which only stands for these slots.
SharedTensor tensor_of_slots(SlotTable slots);

}  // namespace cudatensor::gst
