#pragma once

#include <memory>

#include "gst/core/ref.hpp"
#include "gst/core/slot.hpp"
#include "gst/core/video_format.hpp"

namespace cudatensor::gst {

struct ResidentFrame;

/// A video buffer with all that its stream says about it, so that it can travel in a batch.
struct VideoFrame {
  /// Throws if the buffer's video meta or crop meta contradicts the caps or one another.
  VideoFrame(Ref<GstBuffer> pixels, std::shared_ptr<const VideoFormat> caps,
             const Orientation& tagged = {}, Slot record = {});

  /// Whether holding on to the buffer could starve its producer.
  bool is_from_bounded_pool() const;

  Ref<GstBuffer> buffer;
  std::shared_ptr<const VideoFormat> format;
  Size stored;   ///< The picture in memory.
  Rect visible;  ///< The part of that which is the frame.
  Orientation orientation;
  Slot slot;
  std::shared_ptr<ResidentFrame> resident;  ///< See Engine::map_ahead().
  std::shared_ptr<void> claim;              ///< Its share of its source's max-memory.
};

/// A frame's planes, mapped and checked against their memory.
class MappedFrame {
 public:
  MappedFrame(const VideoFrame& frame, int flags);
  MappedFrame(const MappedFrame&) = delete;
  MappedFrame& operator=(const MappedFrame&) = delete;
  ~MappedFrame();

  template <class Byte = const uint8_t>
  BasicPicture<Byte> picture() const {
    BasicPicture<Byte> picture{format_->pixels, size_, {}, format_->color};
    for (int plane = 0; plane < plane_count(); ++plane)
      picture.planes[plane] = {data(plane), stride(plane)};
    return picture;
  }

  int plane_count() const { return static_cast<int>(GST_VIDEO_FRAME_N_PLANES(&frame_)); }
  uint8_t* data(int plane) const { return static_cast<uint8_t*>(frame_.data[plane]); }
  int stride(int plane) const { return frame_.info.stride[plane]; }

  /// The plane's rows, as far as they are in its memory.
  size_t bytes(int plane) const;

 private:
  void check_planes() const;

  std::shared_ptr<const VideoFormat> format_;
  Size size_;
  GstVideoFrame frame_{};
};

}  // namespace cudatensor::gst
