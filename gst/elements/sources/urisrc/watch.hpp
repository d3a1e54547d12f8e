// Where cudaurisrc's threads meet: the application says what it wants, the streaming threads say
// what they see, and the thread that makes the connections waits for either.
#pragma once

#include <gst/gst.h>

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>

namespace cudatensor::gst {

/// Why a connection ended.
struct Failure {
  std::string reason;  ///< Holds no password.
  GQuark domain = GST_RESOURCE_ERROR;
  int code = GST_RESOURCE_ERROR_READ;
  bool blames_gpu = false;  ///< A decoder on the CPU might do better.

  bool is_refusal() const {
    return domain == GST_RESOURCE_ERROR && code == GST_RESOURCE_ERROR_NOT_AUTHORIZED;
  }
};

class Watch {
 public:
  using Clock = std::chrono::steady_clock;

  /// In order: nothing leads back from `end` or `stop`, but `reset()`.
  enum class Wish { pause, play, end, stop };

  /// A time too long to add to the clock is cut to one that never passes either.
  static Clock::duration duration_of(GstClockTime time);

  void reset(Wish wish);

  /// A change interrupts the connection, and every wait below.
  void ask(Wish wish);

  // The streaming threads.

  /// Only a connection's first failure counts: the others follow from it.
  void fail(Failure failure);
  void note_data();

  /// Ends a wait_for_news().
  void wake();

  /// The next seconds do not count: loading plugins and starting a GPU's decoder take that long on
  /// a busy machine, and hold up the source's thread.
  void allow_for_start();

  /// From now on, this connection may take as long as it likes.
  void lift_timeout();

  /// Returns which of the connection's frames this is, from 0, or none if it is over. Until
  /// `end_frame()` it is downstream that takes the time, so the source cannot stall.
  std::optional<uint64_t> begin_frame();
  void end_frame();
  bool has_frames() const;

  // The connecting thread.

  /// Waits while paused.
  Wish next_wish();

  /// `delay` is for how long the source holds its first data back.
  void begin_connection(Clock::duration stall_timeout, Clock::duration delay);

  /// False if the connection was over first.
  bool wait_for_first_frame();

  /// False if the connection is over. It can stall only during a wait until the greatest time.
  bool wait_for_news(Clock::time_point until);

  /// None if it was interrupted.
  std::optional<Failure> wait_for_end();

  void sleep(Clock::duration time);

 private:
  bool is_over() const { return interrupted_ || connection_.failure; }
  void wait_or_stall(std::unique_lock<std::mutex>& lock);

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Wish wish_ = Wish::stop;
  bool interrupted_ = false;
  bool has_news_ = false;
  struct {
    Clock::duration stall_timeout;
    Clock::time_point began;
    Clock::time_point last_alive;
    uint64_t frames = 0;
    bool is_in_frame = false;
    std::optional<Failure> failure;
  } connection_{};
};

}  // namespace cudatensor::gst
