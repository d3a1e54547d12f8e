#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

#include "tensor/pool.hpp"

namespace cudatensor::gst {

enum class Place { pageable, pinned, device };

/// The stream on which the host takes pinned memory from a pool.
const Stream& host_stream();

/// What it takes to bring a GPU's bytes to the host. Its own stream keeps a download from queueing
/// behind work that was started later.
struct Downloads {
  explicit Downloads(const Device& device)
      : stream(device), mirrors(device, SIZE_MAX, MemorySpace::pinned) {}

  Stream stream;
  Pool mirrors;
};

/// The bytes behind a tensor or a frame, and the order of the work on them. They stay valid for as
/// long as anyone holds this, and are reused only after their readers' work has ended too. Safe to
/// share between threads.
class Storage {
 public:
  /// Host memory of ours.
  Storage(Allocation memory, Place place);

  /// A GPU's memory.
  Storage(Allocation memory, std::shared_ptr<Downloads> downloads);

  /// Someone else's host memory, to read only, which `owner` keeps valid.
  Storage(const void* data, size_t size, std::shared_ptr<void> owner);

  /// In its own place, and perhaps not yet written.
  std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  Place place() const { return place_; }
  const Device& device() const { return device_; }

  /// Null unless it is a GPU's memory.
  const std::shared_ptr<Downloads>& downloads() const { return downloads_; }

  /// Its producer calls this before anyone else gets the storage.
  void set_written(const Event& event) { written_ = event; }

  /// Orders `stream` after the writing. A GPU's stream does not block.
  void begin_read(const Stream& stream) const { stream.wait(written_); }

  /// Keeps the bytes from being reused before `event`, even if the storage is dropped.
  void end_read(const Event& event);

  /// Some of the bytes, on the host. Blocks until they are written; a GPU's are copied at the first
  /// call that asks for them.
  std::byte* host_data(size_t offset, size_t size);
  std::byte* host_data() { return host_data(0, size_); }

  /// Blocks until all work on the bytes has ended, so that they can be overwritten.
  void begin_overwrite();

  /// Brings the other copy up to date after host_data() or data() was overwritten.
  void end_overwrite(bool on_host);

 private:
  /// A part of the mirror that is current once `done` has passed.
  struct Download {
    size_t begin;
    size_t end;
    Event done;
  };

  Event download(size_t begin, size_t end);

  Allocation memory_;
  std::shared_ptr<void> owner_;
  std::byte* data_;
  size_t size_;
  Place place_;
  Device device_ = Device::cpu();
  Event written_;

  std::mutex mutex_;
  std::shared_ptr<Downloads> downloads_;
  Allocation mirror_;
  std::vector<Download> mirrored_;
};

}  // namespace cudatensor::gst
