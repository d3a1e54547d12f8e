#include "gst/core/engine.hpp"

#include <algorithm>
#include <thread>
#include <utility>

#include "gst/core/memory.hpp"
#include "gst/core/meta.hpp"
#include "gst/core/uncached_copy.hpp"
#include "gst/core/upstream_cuda.hpp"
#include "tensor/copy.hpp"
#include "tensor/shared_library.hpp"
#include "tensor/trace.hpp"

namespace cudatensor::gst {
namespace {

using namespace std::chrono_literals;

Place place_of(GstBuffer* buffer) {
  if (const auto storage = storage_of(buffer)) return storage->place();
  return cuda_origin(buffer) ? Place::device : Place::pageable;
}

CUctx_st* cuda_context_of(GstBuffer* buffer) {
  if (const auto storage = storage_of(buffer)) return storage->device().info().context;
  const std::optional<CudaOrigin> origin = cuda_origin(buffer);
  return origin ? origin->context : nullptr;
}

void copy_from_peer(const void* from, CUctx_st* context, void* to, size_t bytes,
                    const Stream& stream) {
  static const auto copy_async =
      nvidia_driver().find<int(void*, CUctx_st*, const void*, CUctx_st*, size_t, CUstream_st*)>(
          "cuMemcpyPeerAsync");
  const DeviceScope scope(stream.device());
  const int error =
      copy_async(to, stream.device().info().context, from, context, bytes, stream.handle());
  if (error != 0)
    throw CudaError(concat("cannot copy ", bytes, " bytes between two GPUs: CUDA error ", error));
}

}  // namespace

// The mapping holds the buffer, which can therefore not be written meanwhile.
struct ResidentFrame {
  ResidentFrame(const VideoFrame& frame, const CudaOrigin& from)
      : buffer(frame.buffer.get()),
        origin(from),
        mapping(frame, GST_MAP_READ | kMapCuda),
        picture(mapping.picture()) {}

  const GstBuffer* buffer;
  CudaOrigin origin;
  MappedFrame mapping;
  Picture picture;
};

Engine::Engine(const Device& device, size_t max_memory)
    : stream_(device),
      max_memory_(max_memory),
      outputs_(device, max_memory),
      temporaries_(device),
      staging_(device, SIZE_MAX, MemorySpace::pinned),
      known_devices_{device} {
  if (!device.is_cuda()) return;
  downloads_ = std::make_shared<Downloads>(device);
  pinned_allocator_ = make_pinned_allocator(device, max_memory);
  completion_.emplace();
}

bool Engine::can_read_in_place(const VideoFrame& frame) const {
  if (!stream().is_cuda()) return true;
  if (const auto storage = storage_of(frame.buffer.get()))
    return storage->device() == stream().device();
  const std::optional<CudaOrigin> origin = cuda_origin(frame.buffer.get());
  return origin && origin->context == stream().device().info().context;
}

void Engine::map_ahead(VideoFrame& frame) const {
  const auto origin = stream().is_cuda() ? cuda_origin(frame.buffer.get()) : std::nullopt;
  if (origin) frame.resident = std::make_shared<ResidentFrame>(frame, *origin);
}

void Engine::drain() {
  if (completion_) completion_->drain();
}

std::shared_ptr<Storage> Engine::make_storage(Allocation memory) const {
  if (downloads_) return std::make_shared<Storage>(std::move(memory), downloads_);
  return std::make_shared<Storage>(std::move(memory), Place::pageable);
}

std::optional<Stream> Engine::stream_of(GstBuffer* cuda_buffer) {
  const std::optional<CudaOrigin> origin = cuda_origin(cuda_buffer);
  if (!origin || origin->stream == nullptr) return std::nullopt;
  const std::lock_guard lock(mutex_);
  for (const Device& device : known_devices_) {
    if (device.info().context == origin->context) return Stream(device, origin->stream);
  }
  return Stream(known_devices_.emplace_back(device_of(cuda_buffer)), origin->stream);
}

Job::~Job() {
  try {
    finish();
  } catch (const std::exception&) {
    // An error is on its way already, or no one wanted the results.
  }
}

void Job::finish() { finish(false); }
void Job::finish_and_wait() { finish(true); }

void Job::finish(bool waits) try {
  if (std::exchange(finished_, true)) return;
  // Any other job would gain little from a rush, which would tie up much memory.
  const bool is_light = !waits && !has_fetched_ && held_.size() <= 1;
  const bool shares_event = engine_.completion_ && engine_.completion_->may_share_event(is_light);
  const Event done = shares_event ? stream().mark() : stream().record();
  for (const auto& storage : written_) storage->set_written(done);
  for (const auto& storage : read_) storage->end_read(done);
  for (const Stream& consumer : consumers_) consumer.wait(done);
  written_.clear();
  read_.clear();
  Completion::Held held = std::move(held_);
  if (waits) return done.synchronize();
  if (engine_.completion_) engine_.completion_->release_after(done, std::move(held));
} catch (const CudaError&) {
  // With no event to wait behind, what the work uses would be released under it.
  stream().synchronize();
  throw;
}

void Job::begin_read(const std::shared_ptr<Storage>& storage) {
  storage->begin_read(stream());
  read_.push_back(storage);
}

AnyConstTensor Job::read(const SharedTensor& tensor) {
  if (!stream().is_cuda()) {
    read_.push_back(tensor.storage);
    return tensor.host_view();
  }
  begin_read(tensor.storage);
  if (tensor.storage->device() == stream().device()) return tensor.view();
  const auto own = allocate_temporary(tensor.type.bytes());
  fetch(tensor.view().data(), tensor.storage->place(), tensor.storage->device().info().context,
        own->data(), own->size());
  return {own->data(), tensor.type.dtype, tensor.type.shape};
}

Picture Job::read(const VideoFrame& frame) {
  const auto& resident = frame.resident;
  if (resident && resident->buffer == frame.buffer.get() &&
      resident->origin.context == stream().device().info().context) {
    if (!resident->origin.is_settled) wait_for_producer(frame);
    held_.push_back(resident);
    return resident->picture;
  }
  if (engine_.can_read_in_place(frame)) return map_for_reading(frame)->picture();
  return map_for_reading(copy(frame, &Job::allocate_temporary))->picture();
}

std::shared_ptr<MappedFrame> Job::map_for_reading(const VideoFrame& frame) {
  const auto storage = stream().is_cuda() ? storage_of(frame.buffer.get()) : nullptr;
  const std::optional<CudaOrigin> origin = cuda_origin(frame.buffer.get());
  const bool maps_cuda = stream().is_cuda() && origin;
  auto mapped = std::make_shared<MappedFrame>(
      frame, GST_MAP_READ | (storage ? kMapUnordered : 0) | (maps_cuda ? kMapCuda : 0));
  if (storage) begin_read(storage);
  if (maps_cuda && !origin->is_settled) wait_for_producer(frame);
  // A GstBufferPool recycles without waiting for readers. Our own device memory is in none, and
  // the GPU never reads pageable memory.
  const bool is_pinned = storage && storage->place() == Place::pinned;
  if (!stream().is_cuda() || origin || is_pinned) held_.push_back(mapped);
  return mapped;
}

void Job::wait_for_producer(const VideoFrame& frame) {
  if (const auto producer = engine_.stream_of(frame.buffer.get()))
    stream().wait(producer->record());
}

void Job::fetch(const void* from, Place place, CUctx_st* context, void* to, size_t bytes) {
  const TraceRange range("upload");
  has_fetched_ = true;
  const CUctx_st* own = stream().device().info().context;
  if (context != nullptr && own != nullptr && context != own && bytes > 0)
    return copy_from_peer(from, context, to, bytes, stream());
  if (stream().is_cuda() && place == Place::pageable) {
    // CUDA would stage it too, but might wait for the stream to do so.
    auto staged = std::make_shared<Allocation>(engine_.staging_.acquire(bytes, host_stream()));
    copy_uncached(static_cast<const std::byte*>(from), static_cast<std::byte*>(staged->data()),
                  bytes);
    from = staged->data();
    held_.push_back(std::move(staged));
  }
  copy_bytes(from, to, bytes, stream());
}

VideoFrame Job::copy(const VideoFrame& frame) { return copy(frame, &Job::allocate_output); }

VideoFrame Job::copy(const VideoFrame& frame, std::shared_ptr<Storage> (Job::*allocate)(size_t)) {
  const auto from = map_for_reading(frame);
  gsize offsets[GST_VIDEO_MAX_PLANES] = {};
  gint strides[GST_VIDEO_MAX_PLANES] = {};
  size_t size = 0;
  bool is_laid_out_alike = gst_buffer_n_memory(frame.buffer.get()) == 1;
  for (int plane = 0; plane < from->plane_count(); ++plane) {
    offsets[plane] = size;
    strides[plane] = from->stride(plane);
    is_laid_out_alike &= std::cmp_equal(from->data(plane) - from->data(0), size);
    size += round_up(from->bytes(plane), kAlignment);
  }
  const auto storage = (this->*allocate)(size);
  const auto fetch_planes = [&](int first, int last) {
    fetch(from->data(first), place_of(frame.buffer.get()), cuda_context_of(frame.buffer.get()),
          storage->data() + offsets[first], offsets[last] - offsets[first] + from->bytes(last));
  };
  // The link idles for some microseconds between two copies.
  if (is_laid_out_alike) {
    fetch_planes(0, from->plane_count() - 1);
  } else {
    for (int plane = 0; plane < from->plane_count(); ++plane) fetch_planes(plane, plane);
  }

  VideoFrame copied = frame;
  copied.buffer = make_buffer(storage);
  copied.resident.reset();
  copy_description(frame.buffer.get(), copied.buffer.get(), Kept::all_meta);
  gst_buffer_add_video_meta_full(copied.buffer.get(), GST_VIDEO_FRAME_FLAG_NONE,
                                 frame.format->info.finfo->format, frame.stored.width,
                                 frame.stored.height, from->plane_count(), offsets, strides);
  return copied;
}

SharedTensor Job::upright(const VideoFrame& frame, const Orientation& orientation) {
  const Frame view{read(frame), frame.visible, orientation};
  const Size size = complete_size({}, view);
  const TensorType type{DType::uint8, {size.height, size.width, 3}};
  SharedTensor pixels{.name = "frame",
                      .type = type,
                      .storage = allocate_temporary(type.bytes()),
                      .slots = make_table({})};
  const AnyTensor image(pixels.storage->data(), type.dtype, {1, size.height, size.width, 3});
  resize({view}, image.permute({0, 3, 1, 2}), {}, stream());
  return pixels;
}

MutablePicture Job::write(const VideoFrame& frame) {
  if (storage_of(frame.buffer.get())) {
    return MappedFrame(frame, GST_MAP_READ | kMapUnordered).picture<uint8_t>();
  }
  // The memory's last reader may still be at work on its stream.
  const std::optional<Stream> own = engine_.stream_of(frame.buffer.get());
  if (own) stream().wait(own->record());
  consumers_.push_back(own.value_or(host_stream()));
  return MappedFrame(frame, GST_MAP_WRITE | kMapCuda | GST_VIDEO_FRAME_MAP_FLAG_NO_REF)
      .picture<uint8_t>();
}

std::shared_ptr<Storage> Job::allocate_temporary(size_t bytes) {
  return written_.emplace_back(engine_.make_storage(engine_.temporaries_.acquire(bytes, stream())));
}

std::shared_ptr<Storage> Job::allocate_output(size_t bytes) {
  Allocation lease;
  engine_.wait_for(pad_, [&](std::chrono::milliseconds patience) {
    lease = engine_.outputs_.try_acquire(bytes, stream(), patience);
    return static_cast<bool>(lease);
  });
  return written_.emplace_back(engine_.make_storage(std::move(lease)));
}

Ref<GstBuffer> Job::acquire(GstBufferPool* pool) {
  GstBuffer* buffer = nullptr;
  engine_.wait_for(pad_, [&](std::chrono::milliseconds /*patience*/) {
    GstBufferPoolAcquireParams params{.flags = GST_BUFFER_POOL_ACQUIRE_FLAG_DONTWAIT};
    const GstFlowReturn result = gst_buffer_pool_acquire_buffer(pool, &buffer, &params);
    const bool is_exhausted = result == GST_FLOW_EOS;
    if (result != GST_FLOW_OK && !is_exhausted)
      throw CudaError("cannot allocate a frame in CUDA memory");
    if (is_exhausted) std::this_thread::sleep_for(1ms);
    return !is_exhausted;
  });
  return Ref(buffer);
}

void Engine::wait_for(GstPad* pad, const std::function<bool(std::chrono::milliseconds)>& attempt) {
  constexpr auto kFlushCheckInterval = 20ms;
  const auto start = std::chrono::steady_clock::now();
  std::chrono::seconds report_after = 2s;
  while (!attempt(kFlushCheckInterval)) {
    GST_OBJECT_LOCK(pad);
    const bool flushing = GST_PAD_IS_FLUSHING(pad);
    GST_OBJECT_UNLOCK(pad);
    if (flushing) throw Flushing();
    if (std::chrono::steady_clock::now() < start + report_after) continue;
    const Ref element(gst_pad_get_parent_element(pad));
    if (!element) continue;
    GstStructure* report = gst_structure_new("cudatensor-pool-full", "seconds", G_TYPE_INT,
                                             static_cast<int>(report_after.count()), "max-memory",
                                             G_TYPE_UINT64, guint64{max_memory_}, nullptr);
    gst_element_post_message(element.get(),
                             gst_message_new_element(GST_OBJECT(element.get()), report));
    report_after *= 2;
    if (has_warned_.exchange(true)) continue;
    GST_ELEMENT_WARNING(element.get(), RESOURCE, BUSY,
                        ("the output pool is full at max-memory=%zu, and downstream holds all of "
                         "it; release buffers sooner, or raise max-memory",
                         max_memory_),
                        (nullptr));
  }
}

}  // namespace cudatensor::gst
