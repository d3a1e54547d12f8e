// What arrives on a sink pad, in one form for the three kinds of stream.
#pragma once

#include <span>
#include <string>
#include <variant>

#include "gst/core/engine.hpp"

namespace cudatensor::gst {

/// One buffer.
class Input {
 public:
  GstBuffer* buffer() const { return buffer_.get(); }
  bool is_batch() const { return batch_size_ > 0; }
  bool is_tensor() const { return tensor_.has_value(); }

  /// The most frames that a buffer of this stream holds.
  int capacity() const { return std::max(batch_size_, 1); }

  /// One for video, those of a batch, and none for a tensor.
  std::span<const VideoFrame> frames() const;

  /// The attached tensor or the payload of that name; "payload" always names the latter. With no
  /// name, `image` if it is attached, else the payload. If it came without slots, its rows are
  /// numbered on. Throws, listing what there is, if it is missing.
  SharedTensor tensor(const std::string& name, Job& job) const;

  /// The buffer, ready to take meta and be passed on.
  Ref<GstBuffer> pass_on() &&;

 private:
  friend class InputStream;

  SharedTensor with_slots(SharedTensor tensor) const;
  SharedTensor unpack_frame(Job& job) const;

  Ref<GstBuffer> buffer_;
  Slot arrival_;  // `frame` counts the stream's earlier buffers.
  int batch_size_ = 0;
  std::optional<VideoFrame> frame_;
  std::optional<SharedTensor> tensor_;
  int64_t rows_before_ = 0;
};

/// Follows a sink pad's events, and numbers its buffers.
class InputStream {
 public:
  explicit InputStream(GstPad* pad, int source = 0) : pad_(pad), source_(source) {}

  /// Throws on caps that cannot be used; the same caps again throw what is no new error.
  void follow(GstEvent* event);

  /// Throws on a buffer that does not fit the caps.
  Input receive(Ref<GstBuffer> buffer);

  /// Names the source; by default, and with an empty name, its URI without the password does.
  void set_name(const std::string& name);

  const GstSegment& segment() const { return segment_; }

  /// None outside the segment, or if that does not count time.
  GstClockTime running_time(GstClockTime time) const;

 private:
  struct Batch {
    int size;
  };
  using Video = std::shared_ptr<const VideoFormat>;

  void set_caps(GstCaps* caps);
  Slot arrive(GstBuffer* buffer);

  GstPad* pad_;
  int source_;
  std::variant<std::monostate, Video, Batch, TensorType> kind_;
  Ref<GstCaps> refused_caps_;
  GstSegment segment_{};
  Orientation orientation_;
  std::string given_name_;
  std::optional<std::shared_ptr<const std::string>> name_;  // Looked up at the next buffer.
  int64_t buffers_ = 0;
  int64_t rows_ = 0;
  bool was_flushed_ = false;
};

/// A buffer that only marks the passing of time.
inline bool is_gap(GstBuffer* buffer) {
  return GST_BUFFER_FLAG_IS_SET(buffer, GST_BUFFER_FLAG_GAP) && gst_buffer_get_size(buffer) == 0;
}

}  // namespace cudatensor::gst
