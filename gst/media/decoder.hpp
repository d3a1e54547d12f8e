#pragma once

#include <atomic>
#include <functional>

#include "gst/media/libav.hpp"
#include "gst/media/reader.hpp"

namespace cudatensor::gst {

/// The name of upstream's element for a stream that a GPU may decode, such as nvh264dec; else null.
const char* gpu_decoder_for(const AVCodecParameters& stream);

/// From packets to frames, through libavcodec. What cannot be decoded is skipped, as FFmpeg does.
class Decoder {
 public:
  /// With a `gpu`, frames are NVDEC's, in its context and on its stream.
  Decoder(const AVStream& stream, const GpuDecoding* gpu, bool is_single_picture);
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() = default;

  /// `supply` gives null at the end, and then so does this. Throws GpuRefusal if the GPU gives no
  /// first frame.
  av::Owned<AVFrame> next(const std::function<av::Owned<AVPacket>()>& supply);

  /// After a seek. `next` is the packet that will be supplied first, if that is known.
  void restart(const AVPacket* next);

  /// Errors before the first frame do not count: a stream may begin between two key frames.
  bool has_met_damage() const { return has_met_damage_; }

 private:
  void use(const GpuDecoding& gpu);
  av::Owned<AVFrame> receive(const std::function<av::Owned<AVPacket>()>& supply);
  void note(int error);

  // For libavcodec's threads.
  std::atomic<bool> has_frames_ = false;
  std::atomic<bool> is_refused_ = false;

  av::Owned<AVCodecContext> codec_;
  bool is_under_way_ = false;
  bool is_draining_ = false;
  int64_t latest_pts_ = INT64_MIN;    // Of the packets since the last restart.
  int64_t stale_before_ = INT64_MIN;  // Earlier frames are left from before it.
  bool has_met_damage_ = false;
};

}  // namespace cudatensor::gst
