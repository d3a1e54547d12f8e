#pragma once

#include <deque>
#include <mutex>

#include "gst/elements/sources/urisrc/coding.hpp"
#include "gst/media/footage.hpp"

namespace cudatensor::gst {

/// A camera's latest packets, from one connection and in one coding.
class Ring final : public Footage, public std::enable_shared_from_this<Ring> {
 public:
  /// For the ring. A reel may fall as far behind again.
  static constexpr size_t kMostBytes = size_t{64} << 20;

  explicit Ring(std::shared_ptr<const Coding> coding) : coding_(std::move(coding)) {}

  /// From now on it keeps enough for a clip that starts so long before an event. None: nothing.
  void keep(std::optional<double> seconds);

  /// `present` is the time of the frame that is due now.
  void add(const AVPacket& packet, int64_t present);
  void end();

  std::unique_ptr<Reel> from(int64_t time) override;

 private:
  class Tail;
  struct Packets {
    std::deque<std::shared_ptr<const AVPacket>> list;
    size_t bytes = 0;
    bool has_overflowed = false;

    void push(std::shared_ptr<const AVPacket> packet);
    std::shared_ptr<const AVPacket> pop();
  };

  const std::shared_ptr<const Coding> coding_;
  std::mutex mutex_;
  std::optional<int64_t> span_;
  Packets kept_;  // From a key frame on.
  std::deque<int64_t> key_times_;
  std::vector<std::weak_ptr<Packets>> tails_;
  int64_t present_ = 0;
  bool has_ended_ = false;
};

}  // namespace cudatensor::gst
