// Whoever drops a tensor last may be a streaming thread, which must not wait for the GPU, and may
// hold a lock that the owner of Python's GIL is waiting for. So releases have a thread to
// themselves, and nothing waits for it unasked.
#pragma once

#include <functional>

#include "gst/core/storage.hpp"

namespace cudatensor::gst {

void release_later(std::function<void()> release);

/// Holds the storage until all work that the device has now, on any stream, has ended.
void release_after_all_work(std::shared_ptr<Storage> storage, const Device& device);

}  // namespace cudatensor::gst
