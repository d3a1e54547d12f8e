#pragma once

#include "gst/media/libav.hpp"
#include "gst/media/reader.hpp"

namespace cudatensor::gst {

/// Copies FFmpeg's frames into GStreamer's buffers, under caps that say all that is known of them.
class FrameMaker {
 public:
  /// `gpu` is null unless frames may be NVDEC's. It must outlast this.
  explicit FrameMaker(const GpuDecoding* gpu) : gpu_(gpu) {}

  /// What a frame's container says. A ratio of 0 is not known.
  struct Container {
    AVRational rate;
    AVRational aspect;
    const uint8_t* display_matrix = nullptr;
    AVCodecID codec = AV_CODEC_ID_NONE;
  };

  /// It has no times yet.
  Decoded make(AVFrame& frame, const Container& told);

 private:
  void follow(const GstVideoInfo& info, bool is_in_cuda);
  Ref<GstBuffer> copy_on_gpu(const AVFrame& frame);
  Ref<GstBuffer> copy_on_host(const AVFrame& frame, AVPixelFormat stored);

  const GpuDecoding* gpu_;
  std::optional<Orientation> orientation_;
  bool was_interlaced_ = false;

  GstVideoInfo info_{};
  Ref<GstCaps> caps_;
  std::shared_ptr<const VideoFormat> format_;
  std::shared_ptr<GstBufferPool> pool_;
  av::Owned<SwsContext> converter_;
};

}  // namespace cudatensor::gst
