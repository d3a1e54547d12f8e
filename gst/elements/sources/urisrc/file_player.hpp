#pragma once

#include "gst/elements/base/compute.hpp"
#include "gst/elements/sources/urisrc/frame_stream.hpp"
#include "gst/elements/sources/urisrc/parts.hpp"
#include "gst/elements/sources/urisrc/playhead.hpp"
#include "gst/elements/sources/urisrc/watch.hpp"

namespace cudatensor::gst {

/// Plays a file into a pad, on a thread of its own, and follows the seeks that come back.
class FilePlayer {
 public:
  /// Frames go to `inlet`, and failures to `watch`.
  FilePlayer(const Element& owner, const Address& address, Bytes& bytes, Watch& watch,
             GstPad* inlet, Decoding decoding, Sampling sampling);
  FilePlayer(const FilePlayer&) = delete;
  FilePlayer& operator=(const FilePlayer&) = delete;

  /// Waits for the thread, and for any seek.
  ~FilePlayer();

 private:
  void start_task();
  void step();
  void open();
  std::optional<GpuDecoding> find_gpu(const char* decoder);
  void finish(GstFlowReturn flow);

  bool seek(GstEvent* event);
  bool answer(GstQuery* query) const;

  const Element& owner_;
  const Address& address_;
  Bytes& bytes_;
  Watch& watch_;
  const Decoding decoding_;
  const Sampling sampling_;
  const Ref<GstPad> pad_;

  std::atomic<int64_t> duration_ = -1;
  std::atomic<int64_t> position_ = 0;
  std::atomic<guint32> last_seek_ = GST_SEQNUM_INVALID;

  // Under the pad's stream lock.
  Compute compute_{owner_};
  std::unique_ptr<Reader> reader_;
  std::shared_ptr<Footage> footage_;
  std::optional<Playhead> playhead_;
  FrameStream stream_{pad_.get()};
  GstSegment segment_{};
  std::optional<GstSeekFlags> seek_;
  guint32 seqnum_ = gst_util_seqnum_next();
  bool has_warned_ = false;
};

}  // namespace cudatensor::gst
