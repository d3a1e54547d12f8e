#include "gst/core/memory.hpp"

#include <bit>
#include <cstring>

namespace cudatensor::gst {
namespace {

struct TensorMemory : GstMemory {
  std::shared_ptr<Storage> storage;
};

struct TensorAllocator {
  GstAllocator parent;
  Pool* pinned;  // Null in the one that only wraps.
};

struct TensorAllocatorClass {
  GstAllocatorClass parent;
};

GObjectClass* parent_class = nullptr;

Storage& storage_in(GstMemory* memory) { return *static_cast<TensorMemory*>(memory)->storage; }

GstMemory* wrap(GstAllocator* allocator, std::shared_ptr<Storage> storage, GstMemory* parent,
                int flags, size_t align, size_t offset, size_t size) {
  auto* memory = new TensorMemory{{}, std::move(storage)};
  gst_memory_init(memory, static_cast<GstMemoryFlags>(flags), allocator, parent,
                  memory->storage->size(), align, offset, size);
  return memory;
}

// GST_MAP_CUDA and ours lie outside the range of the enum, so they cannot be read as one.
unsigned flags_of(const GstMapInfo* info) { return std::bit_cast<unsigned>(info->flags); }

gpointer map(GstMemory* memory, GstMapInfo* info, gsize /*max_size*/) try {
  Storage& storage = storage_in(memory);
  if ((flags_of(info) & kMapUnordered) != 0) return storage.data();
  if ((flags_of(info) & GST_MAP_WRITE) != 0) storage.begin_overwrite();
  if ((flags_of(info) & kMapCuda) == 0) {
    // A shared part, such as a row of a batch, is only ever read.
    if (memory->parent == nullptr) return storage.host_data();
    return storage.host_data(memory->offset, memory->size) - memory->offset;
  }
  require(storage.place() == Place::device, "GST_MAP_CUDA: the memory is not on a GPU");
  storage.begin_read(host_stream());
  return storage.data();
} catch (const std::exception& error) {
  GST_ERROR("cannot map a tensor: %s", error.what());
  return nullptr;
}

void unmap(GstMemory* memory, GstMapInfo* info) try {
  if ((flags_of(info) & GST_MAP_WRITE) == 0) return;
  storage_in(memory).end_overwrite((flags_of(info) & kMapCuda) == 0);
} catch (const std::exception& error) {
  GST_ERROR("cannot write a tensor back: %s", error.what());
}

GstMemory* share(GstMemory* memory, gssize offset, gssize size) noexcept {
  GstMemory* parent = memory->parent != nullptr ? memory->parent : memory;
  return wrap(memory->allocator, static_cast<TensorMemory*>(memory)->storage, parent,
              GST_MINI_OBJECT_FLAGS(parent) | GST_MINI_OBJECT_FLAG_LOCK_READONLY, memory->align,
              memory->offset + offset, size < 0 ? memory->size - offset : size);
}

GstMemory* allocate(GstAllocator* allocator, gsize size, GstAllocationParams* params) try {
  Pool* pinned = reinterpret_cast<TensorAllocator*>(allocator)->pinned;
  const size_t total = params->prefix + size + params->padding;
  Allocation lease = pinned != nullptr && params->align < kAlignment
                         ? pinned->try_acquire(total, host_stream(), {})
                         : Allocation();
  if (!lease) return gst_allocator_alloc(nullptr, size, params);
  auto* bytes = static_cast<char*>(lease.data());
  std::memset(bytes, 0, params->prefix);
  std::memset(bytes + params->prefix + size, 0, params->padding);
  return wrap(allocator, std::make_shared<Storage>(std::move(lease), Place::pinned), nullptr,
              params->flags, params->align, params->prefix, size);
} catch (const std::exception& error) {
  // Pinning only saves time, and upstream could not say why it got no memory.
  GST_WARNING_OBJECT(allocator, "using pageable memory: %s", error.what());
  return gst_allocator_alloc(nullptr, size, params);
}

void init_class(gpointer klass, gpointer /*data*/) {
  parent_class = G_OBJECT_CLASS(g_type_class_peek_parent(klass));
  G_OBJECT_CLASS(klass)->finalize = [](GObject* object) {
    delete reinterpret_cast<TensorAllocator*>(object)->pinned;
    parent_class->finalize(object);
  };
  GST_ALLOCATOR_CLASS(klass)->alloc = allocate;
  GST_ALLOCATOR_CLASS(klass)->free = [](GstAllocator* /*allocator*/, GstMemory* memory) {
    delete static_cast<TensorMemory*>(memory);
  };
}

void init_instance(GTypeInstance* instance, gpointer /*klass*/) {
  auto* allocator = reinterpret_cast<GstAllocator*>(instance);
  allocator->mem_type = "cudatensor";
  allocator->mem_map_full = map;
  allocator->mem_unmap_full = unmap;
  allocator->mem_share = share;
}

GType allocator_type() {
  static const GType type = g_type_register_static_simple(
      GST_TYPE_ALLOCATOR, "GstCudaTensorAllocator", sizeof(TensorAllocatorClass), init_class,
      sizeof(TensorAllocator), init_instance, GTypeFlags{});
  return type;
}

GstAllocator* make_allocator(Pool* pinned) {
  auto* allocator = static_cast<TensorAllocator*>(g_object_new(allocator_type(), nullptr));
  allocator->pinned = pinned;
  return GST_ALLOCATOR_CAST(gst_object_ref_sink(allocator));
}

}  // namespace

Ref<GstBuffer> make_buffer(std::shared_ptr<Storage> storage) {
  static GstAllocator* const wrapper = [] {
    GstAllocator* allocator = make_allocator(nullptr);
    GST_OBJECT_FLAG_SET(allocator, GST_OBJECT_FLAG_MAY_BE_LEAKED);
    return allocator;
  }();
  Ref buffer(gst_buffer_new());
  const size_t size = storage->size();
  gst_buffer_append_memory(buffer.get(),
                           wrap(wrapper, std::move(storage), nullptr, 0, kAlignment - 1, 0, size));
  return buffer;
}

std::shared_ptr<Storage> storage_of(GstBuffer* buffer) {
  if (gst_buffer_n_memory(buffer) != 1) return nullptr;
  GstMemory* memory = gst_buffer_peek_memory(buffer, 0);
  if (memory->allocator == nullptr || G_OBJECT_TYPE(memory->allocator) != allocator_type())
    return nullptr;
  return static_cast<TensorMemory*>(memory)->storage;
}

Ref<GstAllocator> make_pinned_allocator(const Device& device, size_t max_bytes) {
  return Ref(make_allocator(new Pool(device, max_bytes, MemorySpace::pinned)));
}

}  // namespace cudatensor::gst
