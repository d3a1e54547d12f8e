#include "tensor/stream.hpp"

#include <atomic>
#include <mutex>
#include <utility>

#include "tensor/graph.hpp"
#include "tensor/pool.hpp"
#include "tensor/runtime.hpp"

namespace cudatensor {

bool Event::is_done() const { return !handle_ || runtime_->is_done(handle_.get()); }

void Event::synchronize() const {
  if (handle_) runtime_->synchronize(handle_.get());
}

struct Stream::Queue {
  Queue(Device on, std::shared_ptr<CUstream_st> stream)
      : device(std::move(on)), handle(std::move(stream)) {}

  static inline std::atomic<uint64_t> last_id{0};

  const Device device;
  const std::shared_ptr<CUstream_st> handle;
  const uint64_t id = ++last_id;
  std::mutex recording;  // Keeps the events' numbers in the order of the events.
  uint64_t recorded = 0;
};

Stream::Stream(const Device& device) : Stream(device, device.runtime().create_stream()) {}

Stream::Stream(const Device& device, CUstream_st* handle)
    : Stream(device, std::shared_ptr<CUstream_st>(std::shared_ptr<void>(), handle)) {}

Stream::Stream(const Device& device, std::shared_ptr<CUstream_st> handle)
    : queue_(std::make_shared<Queue>(device, std::move(handle))),
      scratch_(std::make_shared<Pool>(device)) {}

const Device& Stream::device() const { return queue_->device; }

CUstream_st* Stream::handle() const { return queue_->handle.get(); }

Event Stream::record() const {
  Event event;
  event.runtime_ = &device().runtime();
  event.stream_id_ = queue_->id;
  const std::lock_guard lock(queue_->recording);
  event.handle_ = event.runtime_->record(handle());
  event.order_ = ++queue_->recorded;
  return event;
}

void Stream::wait(const Event& event) const {
  if (!event.handle_ || event.stream_id_ == queue_->id) return;
  if (is_cuda()) {
    device().runtime().wait(handle(), event.handle_.get());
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
