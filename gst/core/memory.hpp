// A Storage as GstMemory. It maps on the CPU like any other memory; GST_MAP_CUDA waits until it is
// written and gives the device pointer.
#pragma once

#include <memory>

#include "gst/core/ref.hpp"
#include "gst/core/storage.hpp"

namespace cudatensor::gst {

/// Upstream's GST_MAP_CUDA, whose header needs the toolkit.
inline constexpr auto kMapCuda = static_cast<GstMapFlags>(GST_MAP_FLAG_LAST << 1);

/// Gives Storage::data() at once; the caller orders its own work.
inline constexpr auto kMapUnordered = static_cast<GstMapFlags>(GST_MAP_FLAG_LAST << 8);

/// A buffer whose one memory is the whole storage.
Ref<GstBuffer> make_buffer(std::shared_ptr<Storage> storage);

/// The storage behind a buffer that consists of one memory of ours; otherwise null. The buffer's
/// bytes start at that memory's `offset`.
std::shared_ptr<Storage> storage_of(GstBuffer* buffer);

/// Takes over a new pool, and stops it once it is dropped.
inline std::shared_ptr<GstBufferPool> own_pool(GstBufferPool* pool) {
  return {pool, [](GstBufferPool* dropped) {
            gst_buffer_pool_set_active(dropped, FALSE);
            gst_object_unref(dropped);
          }};
}

/// An allocator of recycled pinned memory to offer upstream. Beyond `max_bytes` it gives ordinary
/// memory, so that upstream never waits for it.
Ref<GstAllocator> make_pinned_allocator(const Device& device, size_t max_bytes);

}  // namespace cudatensor::gst
