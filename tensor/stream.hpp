#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "tensor/device.hpp"

namespace cudatensor {

class Allocation;
class Pool;

/// A point in a stream's work. A cheap, shared handle; the default one is always done.
class Event {
 public:
  Event() = default;

  bool is_done() const;

  /// Blocks until the work before the event has ended.
  void synchronize() const;

  /// Whether this event ending implies that `other` has.
  bool covers(const Event& other) const;

 private:
  friend class Stream;
  struct Point;

  std::shared_ptr<Point> point_;
};

/// An ordered queue of work on a device, which also picks the backend of an operation. A cheap,
/// shared handle. On the CPU, work has ended when the call that asks for it returns.
class Stream {
 public:
  /// A new stream, which does not wait for CUDA's default one.
  explicit Stream(const Device& device);

  /// Someone else's CUDA stream, which must outlive all that is allocated on it.
  Stream(const Device& device, CUstream_st* handle);

  const Device& device() const;
  CUstream_st* handle() const;
  bool is_cuda() const { return device().is_cuda(); }

  Event record() const;

  /// An event that costs no call to CUDA: it is the stream's next record(), which is made when
  /// anyone asks about the event, if not before. So it may also stand for work that is queued
  /// later.
  Event mark() const;

  /// Orders later work after `event`. Only a stream on the CPU blocks for it.
  void wait(const Event& event) const;

  /// Blocks until all work so far has ended.
  void synchronize() const;

  /// Device memory for the work queued while it is held. The stream keeps it for the next call, so
  /// repeated work allocates nothing.
  Allocation scratch(size_t bytes) const;

  friend bool operator==(const Stream& a, const Stream& b) { return a.queue_ == b.queue_; }
  friend bool operator!=(const Stream& a, const Stream& b) { return !(a == b); }

 private:
  friend class Event;
  struct Queue;

  Stream(const Device& device, std::shared_ptr<CUstream_st> handle);

  std::shared_ptr<Queue> queue_;
  std::shared_ptr<Pool> scratch_;
};

}  // namespace cudatensor
