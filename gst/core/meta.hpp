// What buffers carry besides their payload. It survives copies and converters.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "gst/core/ref.hpp"
#include "gst/core/shared_tensor.hpp"
#include "gst/core/video_frame.hpp"

namespace cudatensor::gst {

/// Replaces a tensor of the same name, and shows it in upstream's GstTensorMeta too. The buffer
/// must be writable.
void attach(GstBuffer* buffer, SharedTensor tensor);

/// Does nothing if there is none of that name. The buffer must be writable.
void detach(GstBuffer* buffer, std::string_view name);

/// In the order in which they were attached.
std::span<const SharedTensor> attached_tensors(GstBuffer* buffer);

/// Null if there is none of that name.
const SharedTensor* find_attached(GstBuffer* buffer, std::string_view name);

/// An attached tensor, a model's first output by its prefix, or a tensor in upstream's
/// GstTensorMeta. Throws if the last is unusable.
std::optional<SharedTensor> find_named(GstBuffer* buffer, const std::string& name);

/// Those of the model that ran last.
std::vector<SharedTensor> last_outputs(GstBuffer* buffer);

/// Each tensor that find_named() gives, the attached ones first.
std::vector<std::string> tensor_names(GstBuffer* buffer);

/// The same for a message, after the payload's name unless that is empty.
std::string list_of_tensors(GstBuffer* buffer, std::string payload_name);

/// A buffer whose payload is `tensor`, with its name, slots and image information as meta.
Ref<GstBuffer> make_tensor_buffer(SharedTensor tensor);

/// The payload of a buffer under tensor caps, whoever made it. Throws if its size is wrong.
SharedTensor payload_of(GstBuffer* buffer, const TensorType& type);

/// All of the payload but its storage. Null unless the buffer comes from make_tensor_buffer().
const SharedTensor* described_payload(GstBuffer* buffer);

/// `capacity` is the stream's batch size.
Ref<GstBuffer> make_batch_buffer(std::vector<VideoFrame> frames, int capacity);

bool is_frame_batch(GstBuffer* buffer);

/// 0 if the buffer is not a frame batch.
int batch_capacity(GstBuffer* buffer);

/// Throws if the buffer is not a frame batch.
std::span<const VideoFrame> frames_of(GstBuffer* buffer);

/// The buffer of one frame of a writable batch, to which meta can be added without any other copy
/// of the batch seeing it.
GstBuffer* writable_frame(GstBuffer* batch, size_t index);

/// Which meta still holds for a buffer that is made from another.
enum class Kept {
  all_meta,      ///< The picture is the same.
  general_meta,  ///< That which does not depend on the picture, attached tensors included.
  no_meta,
};

/// Copies the timestamps, the flags and some meta; never meta that describes or holds memory.
void copy_description(GstBuffer* from, GstBuffer* to, Kept kept);

/// The buffer, or a copy that shares its memory, to which meta can be added.
Ref<GstBuffer> with_writable_meta(Ref<GstBuffer> buffer);

}  // namespace cudatensor::gst
