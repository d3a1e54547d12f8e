#include "tensor/stream.hpp"

#include <mutex>
#include <utility>

#include "tensor/graph.hpp"
#include "tensor/pool.hpp"
#include "tensor/runtime.hpp"

namespace cudatensor {

struct Stream::Queue {
  Queue(Device on, std::shared_ptr<CUstream_st> stream)
      : device(std::move(on)), handle(std::move(stream)) {}

  const Device device;
  const std::shared_ptr<CUstream_st> handle;

  std::mutex recording;  // Keeps the events' numbers in the order of the events.
  uint64_t recorded = 0;
  std::weak_ptr<Event::Point> next;  // If it has been marked.
};

struct Event::Point {
  Point(std::shared_ptr<Stream::Queue> in, uint64_t number) : queue(std::move(in)), order(number) {}

  // Records it, unless that has been done.
  CUevent_st* handle() {
    const std::lock_guard lock(queue->recording);
    if (!recorded) {
      recorded = runtime().record(queue->handle.get());
      queue->recorded = order;
      queue->next.reset();
    }
    return recorded.get();
  }

  Runtime& runtime() const { return queue->device.runtime(); }

  const std::shared_ptr<Stream::Queue> queue;
  const uint64_t order;
  std::shared_ptr<CUevent_st> recorded;
};

bool Event::is_done() const { return !point_ || point_->runtime().is_done(point_->handle()); }

void Event::synchronize() const {
  if (point_) point_->runtime().synchronize(point_->handle());
}

bool Event::covers(const Event& other) const {
  return !other.point_ ||
         (point_ && point_->queue == other.point_->queue && point_->order >= other.point_->order);
}

Stream::Stream(const Device& device) : Stream(device, device.runtime().create_stream()) {}

Stream::Stream(const Device& device, CUstream_st* handle)
    : Stream(device, std::shared_ptr<CUstream_st>(std::shared_ptr<void>(), handle)) {}

Stream::Stream(const Device& device, std::shared_ptr<CUstream_st> handle)
    : queue_(std::make_shared<Queue>(device, std::move(handle))),
      scratch_(std::make_shared<Pool>(device)) {}

const Device& Stream::device() const { return queue_->device; }

CUstream_st* Stream::handle() const { return queue_->handle.get(); }

Event Stream::mark() const {
  Event event;
  if (!is_cuda()) return event;
  const std::lock_guard lock(queue_->recording);
  event.point_ = queue_->next.lock();
  if (!event.point_)
    queue_->next = event.point_ = std::make_shared<Event::Point>(queue_, queue_->recorded + 1);
  return event;
}

Event Stream::record() const {
  Event event = mark();
  if (event.point_) event.point_->handle();
  return event;
}

void Stream::wait(const Event& event) const {
  if (!event.point_ || event.point_->queue == queue_) return;
  if (is_cuda()) {
    device().runtime().wait(handle(), event.point_->handle());
  } else {
    event.synchronize();
  }
}

void Stream::synchronize() const { device().runtime().synchronize(handle()); }

Allocation Stream::scratch(size_t bytes) const {
  // Idle memory remembers its stream, which must then not hold the pool in turn.
  Stream bare = *this;
  bare.scratch_.reset();
  return scratch_ ? scratch_->acquire(bytes, bare) : Allocation(bytes, bare);
}

std::unique_lock<std::mutex> hold_off_recording() {
  static auto& recording = *new std::mutex;
  return std::unique_lock(recording);
}

}  // namespace cudatensor
