#include "gst/core/storage.hpp"

#include <utility>

#include "tensor/copy.hpp"
#include "tensor/trace.hpp"

namespace cudatensor::gst {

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

std::byte* Storage::host_data() {
  if (place_ != Place::device) return data_;
  const std::lock_guard lock(mutex_);
  if (!mirror_is_current_) {
    const TraceRange range("download");
    const Stream& stream = downloads_->stream;
    if (!mirror_) mirror_ = downloads_->mirrors.acquire(size_, host_stream());
    begin_read(stream);
    copy_bytes(data_, mirror_.data(), size_, stream);
    stream.record().synchronize();
    mirror_is_current_ = true;
  }
  return static_cast<std::byte*>(mirror_.data());
}

void Storage::begin_overwrite() {
  const std::lock_guard lock(mutex_);
  if (memory_) memory_.order_after_use(host_stream());
}

void Storage::end_overwrite(bool on_host) {
  if (place_ != Place::device) return;
  const std::lock_guard lock(mutex_);
  mirror_is_current_ = on_host;
  if (!on_host) return;
  copy_bytes(mirror_.data(), data_, size_, downloads_->stream);
  downloads_->stream.record().synchronize();
}

}  // namespace cudatensor::gst
