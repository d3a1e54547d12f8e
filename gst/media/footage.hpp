// A source's coded stream, from which clips are cut. Times are in nanoseconds.
#pragma once

#include "gst/core/slot.hpp"
#include "gst/media/libav.hpp"

namespace cudatensor::gst {

/// The packets from one key frame on, for one thread. Its calls throw with the cause.
class Reel {
 public:
  virtual ~Reel() = default;

  /// In the order of decoding, each with a PTS. Null if there is none for now.
  virtual av::Owned<AVPacket> next() = 0;

  /// Whether next() has given all that there will ever be.
  virtual bool has_ended() = 0;

  /// How far a camera has come. None for a file.
  virtual std::optional<int64_t> present() = 0;

  /// Once there has been a packet.
  virtual void describe(AVStream& stream) const = 0;
};

class Footage {
 public:
  virtual ~Footage() = default;

  /// From the key frame at or before `time`, or else from the first that there is. It never waits,
  /// and any thread may call it.
  virtual std::unique_ptr<Reel> from(int64_t time) = 0;
};

/// It reads the file again. `origin` is that of the reader's facts.
std::shared_ptr<Footage> footage_of_file(std::string path, int64_t origin);

}  // namespace cudatensor::gst
