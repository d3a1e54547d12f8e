#pragma once

#include <array>
#include <condition_variable>
#include <deque>
#include <mutex>

#include "gst/media/jpeg.hpp"

namespace cudatensor::gst {

/// A GPU's JPEG decoders, through nvJPEG. Safe to share between threads.
class JpegHardware {
 public:
  /// The device's own, for as long as anyone holds it. Null if it has none, or nvJPEG is not
  /// installed.
  static std::shared_ptr<JpegHardware> of(const Device& device);

  JpegHardware(Device device, std::shared_ptr<void> handle)
      : device_(std::move(device)), handle_(std::move(handle)) {}

  /// Each must suit the hardware. The frames lie in the job's output memory, and one that nvJPEG
  /// refuses is left empty. The calls of several threads are joined into one batch.
  std::vector<std::optional<Decoded>> decode(std::span<const Jpeg> jpegs, Job& job);

 private:
  /// It decodes one batch at a time. With two, one is being filled while the other is decoded.
  struct Lane {
    std::optional<Stream> stream;
    std::shared_ptr<void> state;
    bool is_busy = false;
  };
  struct Picture {
    const Jpeg* jpeg;
    std::byte* planes;
    bool is_decoded = false;
  };
  struct Request {
    std::vector<Picture> pictures;
    Event is_free;  ///< The memory of their planes.
    bool is_taken = false;
    bool is_done = false;
    std::exception_ptr failure;
  };

  void serve(Lane& lane, std::unique_lock<std::mutex>& lock);
  bool decode_batch(Lane& lane, std::span<Picture* const> batch);

  const Device device_;
  const std::shared_ptr<void> handle_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Request*> waiting_;
  std::array<Lane, 2> lanes_;
};

}  // namespace cudatensor::gst
