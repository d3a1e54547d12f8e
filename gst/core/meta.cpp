#include "gst/core/meta.hpp"

#include <algorithm>
#include <cstring>

#include "gst/core/memory.hpp"
#include "gst/core/upstream_detections.hpp"
#include "gst/core/upstream_tensors.hpp"
#include "gst/core/value_meta.hpp"

namespace cudatensor::gst {
namespace {

struct Tensors {
  static constexpr const char* kName = "GstCudaTensorMeta";

  std::vector<SharedTensor> attached;
  // Without storage: the buffer's memory, which others may copy or replace, is the only truth.
  std::optional<SharedTensor> payload;

  void remove(std::string_view name) {
    std::erase_if(attached, [&](const SharedTensor& tensor) { return tensor.name == name; });
  }

  void add(SharedTensor tensor) {
    remove(tensor.name);
    attached.push_back(std::move(tensor));
  }

  void merge(const Tensors& other) {
    for (const SharedTensor& tensor : other.attached) add(tensor);
    if (!payload) payload = other.payload;
  }
};

struct Frames {
  static constexpr const char* kName = "GstCudaFrameBatchMeta";

  std::shared_ptr<std::vector<VideoFrame>> frames;  // Copied before a change, if it is shared.
  int capacity = 0;
};

std::shared_ptr<Storage> borrow_bytes(GstBuffer* buffer, size_t alignment) {
  // The mapping holds the memory, so the buffer stays writable.
  struct Mapping {
    Ref<GstMemory> memory;
    GstMapInfo info{};

    ~Mapping() {
      if (info.data != nullptr) gst_memory_unmap(memory.get(), &info);
    }
  };
  const auto mapping = std::make_shared<Mapping>();
  mapping->memory = Ref(gst_buffer_get_all_memory(buffer));
  require(mapping->memory && gst_memory_map(mapping->memory.get(), &mapping->info, GST_MAP_READ),
          "cannot map the buffer's memory");
  const GstMapInfo& bytes = mapping->info;
  if (reinterpret_cast<uintptr_t>(bytes.data) % alignment == 0) {
    return std::make_shared<Storage>(bytes.data, bytes.size, mapping);
  }
  Allocation aligned(bytes.size, host_stream());
  std::memcpy(aligned.data(), bytes.data, bytes.size);
  return std::make_shared<Storage>(std::move(aligned), Place::pageable);
}

// Before 1.22.8, GStreamer frees a buffer's meta before its memory. It is the running version that
// counts, which may be later than that of the build.
void drop_memory_before_meta(GstBuffer* buffer) {
  static const bool is_needed = [] {
    guint major = 0, minor = 0, micro = 0, nano = 0;
    gst_version(&major, &minor, &micro, &nano);
    return minor == 22 && micro < 8;
  }();
  if (!is_needed) return;
  GST_MINI_OBJECT_CAST(buffer)->dispose = [](GstMiniObject* dying) -> gboolean {
    dying->dispose = nullptr;
    const auto revived = Ref<GstBuffer>::share(GST_BUFFER_CAST(dying));
    gst_buffer_remove_all_memory(revived.get());
    return FALSE;
  };
}

}  // namespace

void attach(GstBuffer* buffer, SharedTensor tensor) {
  Tensors& tensors = Meta<Tensors>::find_or_add(buffer);
  upstream_tensors::replace(buffer, tensor);
  tensors.add(std::move(tensor));
}

void detach(GstBuffer* buffer, std::string_view name) {
  Meta<Tensors>::find_or_add(buffer).remove(name);
  upstream_tensors::remove(buffer, name);
}

std::span<const SharedTensor> attached_tensors(GstBuffer* buffer) {
  const Tensors* tensors = Meta<Tensors>::find(buffer);
  return tensors != nullptr ? tensors->attached : std::span<const SharedTensor>();
}

const SharedTensor* find_attached(GstBuffer* buffer, std::string_view name) {
  const auto tensors = attached_tensors(buffer);
  const auto found = std::find_if(tensors.begin(), tensors.end(),
                                  [&](const SharedTensor& tensor) { return tensor.name == name; });
  return found != tensors.end() ? &*found : nullptr;
}

// Attaching replaces upstream's tensor of that name, so if the two differ, upstream's is the newer.
std::optional<SharedTensor> find_named(GstBuffer* buffer, const std::string& name) {
  if (auto upstreams = upstream_tensors::find(buffer, name)) return upstreams;
  const SharedTensor* attached = find_attached(buffer, name);
  if (attached != nullptr) return *attached;
  for (const SharedTensor& output : attached_tensors(buffer)) {
    if (!output.model || output.model->tensor_id != name) continue;
    SharedTensor first = output;
    first.name = name;
    return first;
  }
  return std::nullopt;
}

std::vector<SharedTensor> last_outputs(GstBuffer* buffer) {
  std::vector<SharedTensor> outputs;
  for (const SharedTensor& tensor : attached_tensors(buffer)) {
    if (!tensor.model) continue;
    if (!outputs.empty() && outputs.back().model != tensor.model) outputs.clear();
    outputs.push_back(tensor);
  }
  return outputs;
}

std::vector<std::string> tensor_names(GstBuffer* buffer) {
  std::vector<std::string> names;
  for (const SharedTensor& tensor : attached_tensors(buffer)) names.push_back(tensor.name);
  for (std::string& name : upstream_tensors::names(buffer)) {
    if (std::find(names.begin(), names.end(), name) == names.end())
      names.push_back(std::move(name));
  }
  return names;
}

std::string list_of_tensors(GstBuffer* buffer, std::string payload_name) {
  std::string names = std::move(payload_name);
  for (const std::string& name : tensor_names(buffer)) names += (names.empty() ? "" : ", ") + name;
  return names.empty() ? "none" : names;
}

Ref<GstBuffer> make_tensor_buffer(SharedTensor tensor) {
  Ref<GstBuffer> buffer = make_buffer(std::exchange(tensor.storage, nullptr));
  gst_buffer_resize(buffer.get(), static_cast<gssize>(tensor.offset), tensor.type.bytes());
  Meta<Tensors>::find_or_add(buffer.get()).payload = std::move(tensor);
  return buffer;
}

SharedTensor payload_of(GstBuffer* buffer, const TensorType& type) {
  const size_t size = gst_buffer_get_size(buffer);
  require(size == static_cast<size_t>(type.bytes()), "the buffer has ", size,
          " bytes, and its caps, ", type.dtype, type.shape, ", need ", type.bytes());

  const Tensors* meta = Meta<Tensors>::find(buffer);
  const bool described = meta != nullptr && meta->payload && meta->payload->type == type;
  SharedTensor tensor = described ? *meta->payload : SharedTensor{.type = type};
  const size_t item = size_of(type.dtype);
  tensor.storage = storage_of(buffer);
  tensor.offset = tensor.storage ? gst_buffer_peek_memory(buffer, 0)->offset : 0;
  if (!tensor.storage || tensor.offset % item != 0) {
    tensor.storage = borrow_bytes(buffer, item);
    tensor.offset = 0;
  }
  return tensor;
}

const SharedTensor* described_payload(GstBuffer* buffer) {
  const Tensors* meta = Meta<Tensors>::find(buffer);
  return meta != nullptr && meta->payload ? &*meta->payload : nullptr;
}

Ref<GstBuffer> make_batch_buffer(std::vector<VideoFrame> frames, int capacity) {
  Ref buffer(gst_buffer_new());
  Meta<Frames>::find_or_add(buffer.get()) = {
      std::make_shared<std::vector<VideoFrame>>(std::move(frames)), capacity};
  return buffer;
}

int batch_capacity(GstBuffer* buffer) {
  const Frames* batch = Meta<Frames>::find(buffer);
  return batch != nullptr ? batch->capacity : 0;
}

bool is_frame_batch(GstBuffer* buffer) { return Meta<Frames>::find(buffer) != nullptr; }

std::span<const VideoFrame> frames_of(GstBuffer* buffer) {
  const Frames* batch = Meta<Frames>::find(buffer);
  if (batch == nullptr || batch->frames->empty()) {
    throw InvalidArgument("the buffer holds no frames; a frame batch must come from cudabatch");
  }
  return *batch->frames;
}

GstBuffer* writable_frame(GstBuffer* batch, size_t index) {
  auto& frames = Meta<Frames>::find_or_add(batch).frames;
  if (frames.use_count() > 1) frames = std::make_shared<std::vector<VideoFrame>>(*frames);
  frames->at(index).resident.reset();
  Ref<GstBuffer>& frame = frames->at(index).buffer;
  frame = with_writable_meta(std::move(frame));
  return frame.get();
}

void copy_description(GstBuffer* from, GstBuffer* to, Kept kept) {
  gst_buffer_copy_into(
      to, from, static_cast<GstBufferCopyFlags>(GST_BUFFER_COPY_FLAGS | GST_BUFFER_COPY_TIMESTAMPS),
      0, -1);
  if (kept == Kept::no_meta) return;
  static const GQuark copy = g_quark_from_static_string("gst-copy");
  static const GQuark memory = g_quark_from_static_string(GST_META_TAG_MEMORY_STR);
  gpointer state = nullptr;
  while (GstMeta* meta = gst_buffer_iterate_meta(from, &state)) {
    const GType api = meta->info->api;
    if (api == GST_PARENT_BUFFER_META_API_TYPE || api == Meta<Frames>::api()) continue;
    const gchar* const* tags = gst_meta_api_type_get_tags(api);
    const bool is_general = tags == nullptr || tags[0] == nullptr;
    if (!is_general && (kept == Kept::general_meta || gst_meta_api_type_has_tag(api, memory)))
      continue;
    GstMetaTransformCopy whole{FALSE, 0, static_cast<gsize>(-1)};
    if (meta->info->transform_func != nullptr)
      meta->info->transform_func(to, meta, from, copy, &whole);
  }
  upstream_detections::complete_copy(from, to);
  upstream_tensors::complete_copy(from, to);
}

Ref<GstBuffer> with_writable_meta(Ref<GstBuffer> buffer) {
  if (gst_buffer_is_writable(buffer.get())) return buffer;
  Ref copy(gst_buffer_copy(buffer.get()));
  upstream_detections::complete_copy(buffer.get(), copy.get());
  upstream_tensors::complete_copy(buffer.get(), copy.get());
  // A pool discards a buffer that comes back while its memory is shared, and allocates another. So
  // the copy holds the original until it has let go of the memory.
  if (buffer->pool != nullptr) gst_buffer_add_parent_buffer_meta(copy.get(), buffer.get());
  drop_memory_before_meta(copy.get());
  return copy;
}

}  // namespace cudatensor::gst
