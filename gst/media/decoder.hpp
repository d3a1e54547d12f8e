#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <mutex>

#include "gst/media/libav.hpp"
#include "gst/media/reader.hpp"

namespace cudatensor::gst {

/// The name of upstream's element for a stream that a GPU may decode, such as nvh264dec; else null.
const char* gpu_decoder_for(const AVCodecParameters& stream);

/// Upstream's element is there only if the GPU has that codec, and its rank lets users rule it out.
bool is_usable(const char* gpu_decoder);

/// From packets to frames, through libavcodec. What cannot be decoded is skipped, as FFmpeg does.
class Decoder {
 public:
  /// Gives null at the end, and none while a camera has no packet.
  using Supply = std::function<std::optional<av::Owned<AVPacket>>()>;

  /// With a `gpu`, frames are NVDEC's, in its context and on its stream.
  Decoder(const AVCodecParameters& stream, AVRational time_base, const GpuDecoding* gpu,
          int threads);
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() = default;

  /// Null if `supply` has no more. Throws GpuRefusal if the GPU gives no first frame.
  av::Owned<AVFrame> next(const Supply& supply);

  /// After a seek. `next` is the packet that will be supplied first, if that is known.
  void restart(const AVPacket* next);

  /// Whether no other frame depends on this packet.
  bool can_do_without(const AVPacket& packet) const;

  /// Errors before the first frame do not count: a stream may begin between two key frames.
  bool has_met_damage() const { return has_met_damage_; }

 private:
  friend class DecoderShelf;

  void use(const GpuDecoding& gpu);
  av::Owned<AVFrame> receive(const Supply& supply);
  void send(av::Owned<AVPacket> packet);
  av::Owned<AVPacket> filler();
  void note(int error);

  // For libavcodec's threads.
  std::atomic<bool> has_frames_ = false;
  std::atomic<bool> is_refused_ = false;

  av::Owned<AVCodecContext> codec_;
  bool is_under_way_ = false;
  bool is_draining_ = false;
  bool has_met_damage_ = false;

  std::string kind_;                        // Of the streams that it can take over.
  std::optional<std::array<int, 8>> look_;  // Of its first frame.
  bool is_reusable_ = true;
  bool owes_extradata_ = false;

  // A flush of H.264 makes NVDEC's decoder anew, which takes as long as 200 frames. So it sees one
  // endless stream, whose times are shifted to rise across each jump to an IDR frame. At the end of
  // a file, copies of the last such frame push out those that it still holds.
  bool avoids_flush_ = false;
  struct Run {
    int64_t shift = 0;
    int64_t latest = INT64_MIN;  // Of the packets so far. This and the next two are shifted.
    int64_t begin = INT64_MIN;   // Earlier frames are left from before the jump.
    int64_t end = INT64_MAX;     // Later ones are copies.
    int fillers = 0;
    bool has_ended = false;
    av::Owned<AVPacket> idr;
  } run_;
  std::string sequence_;
};

/// Keeps the decoders of files that are done for the next files of the same kind: NVDEC takes 50 ms
/// to start one, and starts one at a time. Safe to share between the threads of one device.
class DecoderShelf {
 public:
  explicit DecoderShelf(size_t capacity) : capacity_(capacity) {}

  /// A kept one, which needs a restart(), or else a new one.
  std::unique_ptr<Decoder> take(const AVStream& stream, const GpuDecoding* gpu, int threads);
  void put(std::unique_ptr<Decoder> decoder);

 private:
  const size_t capacity_;
  std::mutex mutex_;
  std::list<std::unique_ptr<Decoder>> idle_;  // The latest first.
};

}  // namespace cudatensor::gst
