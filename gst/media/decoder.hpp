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

  /// After a seek.
  void flush();

  /// Errors before the first frame do not count: a stream may begin between two key frames.
  bool has_met_damage() const { return has_met_damage_; }

 private:
  void use(const GpuDecoding& gpu);
  void note(int error);

  // For libavcodec's threads.
  std::atomic<bool> has_frames_ = false;
  std::atomic<bool> is_refused_ = false;

  av::Owned<AVCodecContext> codec_;
  bool is_under_way_ = false;
  bool is_draining_ = false;
  bool has_met_damage_ = false;
};

}  // namespace cudatensor::gst
