#pragma once

#include <map>

#include "gst/elements/base/compute.hpp"
#include "gst/elements/sources/urisrc/backlog.hpp"
#include "gst/elements/sources/urisrc/frame_stream.hpp"
#include "gst/elements/sources/urisrc/parts.hpp"
#include "gst/media/decoder.hpp"
#include "gst/media/frame_maker.hpp"
#include "gst/media/jpeg_hardware.hpp"

namespace cudatensor::gst {

/// Decodes a camera's backlog into the element's pad. It keeps its decoder from one connection to
/// the next, as starting or ending one holds up all the others.
class CameraPlayer {
 public:
  CameraPlayer(const Element& owner, GstPad* pad, Watch& watch, Backlog& backlog)
      : owner_(owner), pad_(pad), watch_(watch), backlog_(backlog) {}

  /// Returns once the connection is over. Its failures go to the watch.
  void play(Decoding decoding, const std::function<void()>& before_first_frame);

 private:
  using Unit = Backlog::Unit;

  void step(const std::shared_ptr<const Coding>& coding);
  void open(const std::shared_ptr<const Coding>& coding);
  void close();
  void decode(Unit unit, std::unique_lock<std::mutex>& turn);
  void give_frames(std::optional<av::Owned<AVPacket>> packet, std::unique_lock<std::mutex>* turn);
  std::optional<Decoded> decode_jpeg(Unit& unit);
  bool is_wanted();
  void push(Decoded frame, const Unit& unit);

  const Element& owner_;
  GstPad* const pad_;
  Watch& watch_;
  Backlog& backlog_;

  Compute compute_{owner_};
  bool has_engine_ = false;
  std::shared_ptr<const Coding> coding_;
  std::optional<GpuDecoding> gpu_;
  std::shared_ptr<JpegHardware> hardware_;
  std::optional<Decoder> decoder_;
  std::optional<FrameMaker> maker_;
  bool is_new_ = false;  // NVDEC starts with the first packet.
  FrameStream stream_{pad_};
  int64_t last_pts_ = -1;

  struct {
    Decoding decoding;
    const std::function<void()>* before_first_frame;
    std::map<int64_t, Unit> decoding_now;  // By their footage's time.
    uint64_t skipped;
    Watch::Clock::time_point skipping_since;
  } connection_{};
};

}  // namespace cudatensor::gst
