#pragma once

#include <deque>
#include <queue>

#include "gst/media/footage.hpp"
#include "tensor/output_file.hpp"

namespace cudatensor::gst {

/// Copies a reel into a fragmented MP4, which plays at any moment. Its calls throw with the cause.
class ClipFile {
 public:
  /// `file` must outlast this.
  ClipFile(std::unique_ptr<Reel> reel, OutputFile& file) : reel_(std::move(reel)), file_(file) {}

  Reel& reel() { return *reel_; }

  /// Writes what the reel has, up to that time. Returns whether it has got so far.
  bool write_until(int64_t time);
  void finish();

 private:
  struct Free {
    void operator()(AVFormatContext* own) const { avformat_free_context(own); }
  };

  void begin();
  av::Owned<AVPacket> read();
  av::Owned<AVPacket> next_in_order();
  void write(av::Owned<AVPacket> packet);
  void flush();
  static void check(int status);

  const std::unique_ptr<Reel> reel_;
  OutputFile& file_;
  std::string unwritten_;
  av::Owned<AVIOContext> io_;
  std::unique_ptr<AVFormatContext, Free> muxer_;

  std::deque<av::Owned<AVPacket>> ahead_;
  std::optional<int64_t> start_;
  // An MP4 needs times of decoding, which a camera does not send. They are the times of showing in
  // order, delayed by as many frames as are ever reordered.
  std::priority_queue<int64_t, std::vector<int64_t>, std::greater<>> unused_times_;
  int64_t delay_ = 0;
  int64_t last_dts_ = INT64_MIN;
  int64_t last_duration_ = 3000;
  av::Owned<AVPacket> held_;  // Until the next tells its duration.
  av::Owned<AVPacket> next_;  // It is past the time so far.
  int in_fragment_ = 0;
};

}  // namespace cudatensor::gst
