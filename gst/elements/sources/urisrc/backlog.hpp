#pragma once

#include <deque>

#include "gst/core/identity.hpp"
#include "gst/elements/sources/urisrc/coding.hpp"
#include "gst/elements/sources/urisrc/watch.hpp"

namespace cudatensor::gst {

/// What a camera has sent, and we have yet to decode. If that gets old, it begins anew at its
/// newest key frame. Any thread may call it.
class Backlog {
 public:
  using Clock = Watch::Clock;

  /// A packet or a raw frame. With no coding, it is the end of the stream.
  struct Unit {
    std::shared_ptr<const Coding> coding;
    av::Owned<AVPacket> packet;
    Ref<GstBuffer> raw;
    bool is_key = true;
    Clock::time_point due;
    std::optional<int64_t> pts;  ///< In running time. None: it is stamped as it leaves.
    std::optional<int64_t> duration;
    Orientation orientation;
    Origin origin;
    bool follows_gap = false;

    size_t bytes() const {
      return packet ? packet->size : raw ? gst_buffer_get_size(raw.get()) : 0;
    }
  };

  explicit Backlog(Watch& watch) : watch_(watch) {}

  /// Both drop what it holds. While it is closed, add() does nothing.
  void open() { reset(true); }
  void close() { reset(false); }

  /// How long a sink may hold each frame back, which does not make the others old.
  void set_slack(Clock::duration slack);

  /// Waits only while it holds many seconds that are not yet due.
  void add(Unit unit);

  /// Waits until a unit is due, and gives its coding. None once the connection is over.
  std::optional<std::shared_ptr<const Coding>> wait();

  /// None if the next unit is not due, or no longer has that coding.
  std::optional<Unit> take(const Coding* coding);

  /// Whether it has got old since it was last without a unit that is due.
  bool is_behind();

 private:
  void reset(bool is_open);
  void catch_up(Clock::time_point now);
  bool is_old(Clock::time_point now) const;
  void drop(size_t count);

  Watch& watch_;
  std::mutex mutex_;
  std::condition_variable closed_;
  std::deque<Unit> units_;
  size_t bytes_ = 0;
  uint64_t dropped_ = 0;  // Since the last that was taken.
  Clock::duration slack_{};
  bool is_open_ = false;
  bool is_behind_ = false;
  bool needs_key_ = true;
  bool has_gap_ = true;
};

}  // namespace cudatensor::gst
