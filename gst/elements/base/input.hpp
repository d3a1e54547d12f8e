// What arrives on a sink pad, in one form for the three kinds of stream.
#pragma once

#include <span>
#include <string>
#include <variant>

#include "gst/core/objects.hpp"
#include "gst/core/video_frame.hpp"
#include "gst/elements/base/arrivals.hpp"

namespace cudatensor::gst {

/// One buffer. It only looks things up, and does no work on a device.
class Input {
 public:
  GstBuffer* buffer() const { return buffer_.get(); }
  bool is_batch() const { return batch_size_ > 0; }
  bool is_tensor() const { return tensor_.has_value(); }

  /// The most frames that a buffer of this stream holds.
  int capacity() const { return std::max(batch_size_, 1); }

  /// One for video, those of a batch, and none for a tensor.
  std::span<const VideoFrame> frames() const;

  /// Those of its frames, or of the frames that its tensor was made from. Null for plain bytes.
  SlotTable frame_slots() const;

  /// The attached tensor or the payload of that name; "payload" always names the latter. With no
  /// name, `image` if it is attached, else the payload. None if that is a video frame: see
  /// operand.hpp. Throws, listing what there is, if it is missing.
  std::optional<SharedTensor> find(const std::string& name) const;

  /// None if the buffer has no tensors of objects. Blocks until they are on the host.
  std::optional<Objects> objects() const;

  /// What makes one of the objects' frames upright: as the model saw it, or else as its tag says.
  Orientation turn_of(const Objects& objects, size_t frame) const;

  /// The last frame has more regions in the next buffer.
  bool continues() const;

  /// The buffer, stamped and ready to take meta and be passed on.
  Ref<GstBuffer> pass_on() &&;

  /// The frame of a video buffer.
  VideoFrame take_frame() && { return std::move(*frame_); }

 private:
  friend class InputStream;

  SharedTensor with_slots(SharedTensor tensor) const;
  bool is_plain_bytes() const { return tensor_ && !tensor_->slots && !tensor_->first_slot; }

  GstPad* pad_ = nullptr;
  Ref<GstBuffer> buffer_;
  int batch_size_ = 0;
  std::optional<VideoFrame> frame_;
  std::optional<SharedTensor> tensor_;
  Slot first_row_;  // Of plain bytes.
};

/// Follows a sink pad's events, and makes an Input of each buffer.
class InputStream {
 public:
  explicit InputStream(GstPad* pad) : pad_(pad), arrivals_(pad) {}

  /// Throws on caps that cannot be used; the same caps again throw what is no new error.
  void follow(GstEvent* event);

  /// Throws on a buffer that does not fit the caps.
  Input receive(Ref<GstBuffer> buffer);

  Arrivals& arrivals() { return arrivals_; }

 private:
  struct Batch {
    int size;
  };
  using Video = std::shared_ptr<const VideoFormat>;

  void set_caps(GstCaps* caps);

  GstPad* pad_;
  Arrivals arrivals_;
  std::variant<std::monostate, Video, Batch, TensorType> kind_;
  Ref<GstCaps> refused_caps_;
  Orientation orientation_;
};

/// A buffer that only marks the passing of time.
inline bool is_gap(GstBuffer* buffer) {
  return GST_BUFFER_FLAG_IS_SET(buffer, GST_BUFFER_FLAG_GAP) && gst_buffer_get_size(buffer) == 0;
}

}  // namespace cudatensor::gst
