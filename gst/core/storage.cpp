#include "gst/core/storage.hpp"

#include <chrono>
#include <thread>
#include <utility>

#include "tensor/copy.hpp"
#include "tensor/trace.hpp"

namespace cudatensor::gst {
namespace {

// Waking from CUDA's sleep can take 0.15 ms, so a short wait polls instead. Only one thread does
// so at a time, which bounds the cost at one core.
void wait_promptly(const Event& event) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kShortWait(2);
  static auto& polling = *new std::mutex;
  if (const std::unique_lock turn(polling, std::try_to_lock); turn) {
    for (const auto end = Clock::now() + kShortWait; Clock::now() < end;
         std::this_thread::yield()) {
      if (event.is_done()) return;
    }
  }
  event.synchronize();
}

}  // namespace

const Stream& host_stream() {
  static const Stream stream(Device::cpu());
  return stream;
}

Storage::Storage(Allocation memory, Place place)
    : memory_(std::move(memory)),
      data_(static_cast<std::byte*>(memory_.data())),
      size_(memory_.size()),
      place_(place) {}

Storage::Storage(Allocation memory, std::shared_ptr<Downloads> downloads)
    : Storage(std::move(memory), Place::device) {
  device_ = downloads->stream.device();
  downloads_ = std::move(downloads);
}

Storage::Storage(const void* data, size_t size, std::shared_ptr<void> owner)
    : owner_(std::move(owner)),
      data_(static_cast<std::byte*>(const_cast<void*>(data))),
      size_(size),
      place_(Place::pageable) {}

void Storage::end_read(const Event& event) {
  const std::lock_guard lock(mutex_);
  if (memory_) memory_.keep_until(event);
}

std::byte* Storage::host_data(size_t offset, size_t size) {
  // Up to this size, a copy takes about as long as the wait for one.
  constexpr size_t kSmall = size_t{64} * 1024;
  if (place_ != Place::device) return data_ + offset;
  const TraceRange range("download");
  wait_promptly(size_ <= kSmall ? download(0, size_) : download(offset, offset + size));
  return static_cast<std::byte*>(mirror_.data()) + offset;
}

Event Storage::download(size_t begin, size_t end) {
  const std::lock_guard lock(mutex_);
  for (const Download& earlier : mirrored_) {
    if (earlier.begin <= begin && end <= earlier.end) return earlier.done;
  }
  const Stream& stream = downloads_->stream;
  if (!mirror_) mirror_ = downloads_->mirrors.acquire(size_, host_stream());
  begin_read(stream);
  copy_bytes(data_ + begin, static_cast<std::byte*>(mirror_.data()) + begin, end - begin, stream);
  mirrored_.push_back({begin, end, stream.record()});
  return mirrored_.back().done;
}

void Storage::begin_overwrite() {
  const std::lock_guard lock(mutex_);
  if (memory_) memory_.order_after_use(host_stream());
}

void Storage::end_overwrite(bool on_host) {
  if (place_ != Place::device) return;
  {
    const std::lock_guard lock(mutex_);
    mirrored_.assign(on_host ? 1 : 0, {0, size_, Event()});
  }
  if (!on_host) return;
  copy_bytes(mirror_.data(), data_, size_, downloads_->stream);
  downloads_->stream.record().synchronize();
}

}  // namespace cudatensor::gst
