// C++17 wrappers of cudatensor.h, which says what each call does. A failure is an exception, so
// catch it before it reaches GStreamer from a callback.
#pragma once

#include <gst/cudatensor/cudatensor.h>

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace gstcudatensor {

class Error : public std::runtime_error {
 public:
  Error(GstCudaTensorError code, const std::string& message)
      : runtime_error(message), code_(code) {}

  GstCudaTensorError code() const { return code_; }

 private:
  GstCudaTensorError code_;
};

/// Calls a function of cudatensor.h with a GError after `arguments`, and throws what that says.
template <class Function, class... Arguments>
auto call(Function* function, Arguments... arguments) {
  g_autoptr(GError) error = nullptr;
  const auto result = function(arguments..., &error);
  if (error != nullptr) throw Error(static_cast<GstCudaTensorError>(error->code), error->message);
  return result;
}

using Slot = GstCudaTensorSlot;
using Box = GstCudaTensorBox;

namespace detail {

template <class Holder, class Get>
std::vector<Slot> read_slots(Holder* holder, guint count, Get* get) {
  std::vector<Slot> slots(count);
  for (guint i = 0; i < count; ++i) {
    slots[i].struct_size = sizeof(Slot);
    call(get, holder, i, &slots[i]);
  }
  return slots;
}

}  // namespace detail

/// The type of tensor whose items are `T`.
template <class T>
constexpr GstCudaTensorDType dtype_of() {
  static_assert(std::is_arithmetic_v<T> && !std::is_same_v<T, bool> && sizeof(T) <= 8);
  if (std::is_floating_point_v<T>)
    return sizeof(T) == 4 ? GST_CUDA_TENSOR_FLOAT32 : GST_CUDA_TENSOR_FLOAT64;
  constexpr bool is_signed = std::is_signed_v<T>;
  switch (sizeof(T)) {
    case 1: return is_signed ? GST_CUDA_TENSOR_INT8 : GST_CUDA_TENSOR_UINT8;
    case 2: return is_signed ? GST_CUDA_TENSOR_INT16 : GST_CUDA_TENSOR_UINT16;
    case 4: return is_signed ? GST_CUDA_TENSOR_INT32 : GST_CUDA_TENSOR_UINT32;
    default: return is_signed ? GST_CUDA_TENSOR_INT64 : GST_CUDA_TENSOR_UINT64;
  }
}

/// A cheap, shared handle. The default one is null.
class Tensor {
 public:
  Tensor() = default;

  /// Takes over the caller's reference.
  explicit Tensor(GstCudaTensor* owned) {
    if (owned != nullptr) handle_.reset(owned, gst_cuda_tensor_unref);
  }

  /// With no name: "image" if it is attached, else the payload.
  static Tensor find(GstBuffer* buffer, const char* name = nullptr, const GstCaps* caps = nullptr) {
    return Tensor(call(gst_cuda_tensor_find, buffer, caps, name));
  }

  static Tensor find(GstSample* sample, const char* name = nullptr) {
    return find(gst_sample_get_buffer(sample), name, gst_sample_get_caps(sample));
  }

  static std::vector<Tensor> list(GstBuffer* buffer, const GstCaps* caps = nullptr) {
    g_autoptr(GPtrArray) found = call(gst_cuda_tensor_list, buffer, caps);
    std::vector<Tensor> tensors;
    tensors.reserve(found->len);
    for (guint i = 0; i < found->len; ++i)
      tensors.emplace_back(gst_cuda_tensor_ref(static_cast<GstCudaTensor*>(found->pdata[i])));
    return tensors;
  }

  /// It has no items, and a slot for each frame that the buffer stands for.
  static Tensor find_frames(GstBuffer* buffer) {
    return Tensor(call(gst_cuda_tensor_find_frames, buffer));
  }

  /// A tensor in your own memory. `owner` is destroyed, on the library's thread, when that is free.
  template <class Owner>
  static Tensor wrap(const void* data, GstCudaTensorDType dtype, const std::vector<gint64>& dims,
                     int device, void* stream, Owner owner, const Tensor& input = {}) {
    auto kept = std::make_unique<Owner>(std::move(owner));
    const GDestroyNotify destroy = [](gpointer held) { delete static_cast<Owner*>(held); };
    GstCudaTensor* made = call(gst_cuda_tensor_new_wrapped, data, dtype, dims.size(), dims.data(),
                               device, stream, input.get(), destroy, kept.get());
    static_cast<void>(kept.release());
    return Tensor(made);
  }

  /// A tensor on the host that takes the items over.
  template <class T>
  static Tensor wrap(std::vector<T> items, const std::vector<gint64>& dims,
                     const Tensor& input = {}) {
    const size_t count = items.size();
    const T* data = items.data();
    Tensor made =
        wrap(data, dtype_of<T>(), dims, GST_CUDA_TENSOR_HOST, nullptr, std::move(items), input);
    if (made.size() != count * sizeof(T)) {
      throw Error(GST_CUDA_TENSOR_ERROR_INVALID,
                  "the dims need " + std::to_string(made.size() / sizeof(T)) +
                      " items, and there are " + std::to_string(count));
    }
    return made;
  }

  static Tensor from_dlpack(DLManagedTensorVersioned* managed, void* stream,
                            const Tensor& input = {}) {
    return Tensor(call(gst_cuda_tensor_from_dlpack, managed, stream, input.get()));
  }

  static Tensor from_dlpack(DLManagedTensor* managed, void* stream, const Tensor& input = {}) {
    return Tensor(call(gst_cuda_tensor_from_dlpack_legacy, managed, stream, input.get()));
  }

  DLManagedTensorVersioned* to_dlpack(void* stream) const {
    return call(gst_cuda_tensor_to_dlpack, get(), GST_CUDA_TENSOR_EXPORT_ON_STREAM, stream);
  }

  DLManagedTensor* to_dlpack_legacy(void* stream) const {
    return call(gst_cuda_tensor_to_dlpack_legacy, get(), GST_CUDA_TENSOR_EXPORT_ON_STREAM, stream);
  }

  GstCudaTensor* get() const { return handle_.get(); }
  explicit operator bool() const { return handle_ != nullptr; }

  std::string name() const { return gst_cuda_tensor_get_name(get()); }
  GstCudaTensorDType dtype() const { return gst_cuda_tensor_get_dtype(get()); }
  GstCudaTensorLayout layout() const { return gst_cuda_tensor_get_layout(get()); }
  GstCudaTensorColor color() const { return gst_cuda_tensor_get_color(get()); }
  int device() const { return gst_cuda_tensor_get_device(get()); }
  bool is_on_gpu() const { return device() != GST_CUDA_TENSOR_HOST; }

  /// In bytes.
  size_t size() const { return gst_cuda_tensor_get_size(get()); }

  std::vector<gint64> dims() const {
    const gint64* first = gst_cuda_tensor_get_dims(get());
    return {first, first + gst_cuda_tensor_get_n_dims(get())};
  }

  /// Their names are valid for as long as the tensor is held.
  std::vector<Slot> slots() const {
    return detail::read_slots(get(), gst_cuda_tensor_get_n_slots(get()), gst_cuda_tensor_get_slot);
  }

  /// The `input` for a result whose rows come from these slots of this tensor.
  Tensor select_slots(const std::vector<guint>& indices) const {
    return Tensor(call(gst_cuda_tensor_select_slots, get(), indices.data(), indices.size()));
  }

  /// What an item of a tensor such as argsort.labels stands for; null past the last label.
  const char* label(size_t index) const { return gst_cuda_tensor_get_label(get(), index); }

  /// Waits for the items. Throws unless they are of type `T`, or that is void.
  template <class T = void>
  const T* host_data() const {
    if constexpr (!std::is_void_v<T>) expect(dtype_of<T>());
    return static_cast<const T*>(call(gst_cuda_tensor_get_host_data, get()));
  }

  /// Throws unless the tensor is of that type.
  void expect(GstCudaTensorDType wanted) const {
    if (dtype() == wanted) return;
    throw Error(GST_CUDA_TENSOR_ERROR_INVALID,
                "the tensor \"" + name() + "\" holds " + gst_cuda_tensor_dtype_get_name(dtype()) +
                    ", not " + gst_cuda_tensor_dtype_get_name(wanted));
  }

 private:
  std::shared_ptr<GstCudaTensor> handle_;
};

/// Work that is queued on the stream while this exists may read the tensor on its own device.
/// Neither end of it makes the host wait.
class Reading {
 public:
  Reading(Tensor tensor, void* stream) : tensor_(std::move(tensor)), stream_(stream) {
    call(gst_cuda_tensor_begin_read, tensor_.get(), stream_);
  }
  Reading(const Reading&) = delete;
  Reading& operator=(const Reading&) = delete;

  // On a stream that could begin, this fails only if the context is lost, and its work with it.
  ~Reading() { gst_cuda_tensor_end_read(tensor_.get(), stream_, nullptr); }

  const void* data() const { return gst_cuda_tensor_get_data(tensor_.get()); }

 private:
  Tensor tensor_;
  void* stream_;
};

/// One slot for each frame of a frame batch; none for any other buffer.
inline std::vector<Slot> frames_of(GstBuffer* batch) {
  return detail::read_slots(batch, gst_cuda_tensor_batch_get_n_frames(batch),
                            gst_cuda_tensor_batch_get_slot);
}

/// The buffer of a pad probe, made ready for attach() and add_region().
inline GstBuffer* writable_buffer(GstPadProbeInfo* info) {
  GST_PAD_PROBE_INFO_DATA(info) =
      gst_cuda_tensor_make_meta_writable(GST_PAD_PROBE_INFO_BUFFER(info));
  return GST_PAD_PROBE_INFO_BUFFER(info);
}

inline void attach(GstBuffer* buffer, const char* name, const Tensor& tensor) {
  call(gst_cuda_tensor_attach, buffer, name, tensor.get());
}

/// From the pixels of the slot's image to those of its frame.
inline Box to_frame(const Slot& slot, Box box) {
  call(gst_cuda_tensor_slot_map_box, &slot, &box);
  return box;
}

/// `box` is in the pixels of the slot's frame.
inline void add_region(GstBuffer* buffer, const Slot& slot, const Box& box, int id = 0,
                       const char* label = nullptr) {
  call(gst_cuda_tensor_add_region, buffer, &slot, &box, id, label);
}

struct Object {
  Box box;  ///< In the frame's pixels.
  float score;
  int class_id;
  std::string label;  ///< Empty if it has none.
  gint64 track;       ///< -1 if it is on none.
};

/// Those of the buffer's frame number `frame`, best score first. Waits for them.
inline std::vector<Object> objects(GstBuffer* buffer, guint frame) {
  g_autoptr(GPtrArray) found = call(gst_cuda_tensor_get_objects, buffer, frame);
  std::vector<Object> list;
  list.reserve(found->len);
  for (guint i = 0; i < found->len; ++i) {
    const auto& item = *static_cast<const GstCudaTensorObject*>(found->pdata[i]);
    list.push_back({item.box, item.score, item.class_id, item.label ? item.label : "", item.track});
  }
  return list;
}

/// `boxes` are in the frame's pixels, and `labels[c]` names class c.
inline void set_objects(GstBuffer* buffer, guint frame, const std::vector<Box>& boxes,
                        const std::vector<float>& scores, const std::vector<gint32>& classes,
                        const std::vector<std::string>& labels = {}) {
  if (scores.size() != boxes.size() || classes.size() != boxes.size()) {
    throw Error(GST_CUDA_TENSOR_ERROR_INVALID, "there are " + std::to_string(boxes.size()) +
                                                   " boxes, " + std::to_string(scores.size()) +
                                                   " scores and " + std::to_string(classes.size()) +
                                                   " classes; give one of each for each object");
  }
  std::vector<float> edges;
  for (const Box& box : boxes) {
    for (const double edge : {box.left, box.top, box.right, box.bottom})
      edges.push_back(static_cast<float>(edge));
  }
  std::vector<const char*> texts(labels.size() + 1);
  for (size_t i = 0; i < labels.size(); ++i) texts[i] = labels[i].c_str();
  call(gst_cuda_tensor_set_objects, buffer, frame, boxes.size(), edges.data(), scores.data(),
       classes.data(), texts.data());
}

/// Feeds a cudabatch from a file or a camera, and returns the source's id.
inline int add_source(GstElement* batch, const std::string& uri, const char* name = nullptr,
                      int id = GST_CUDA_TENSOR_NEXT_ID) {
  return call(gst_cuda_tensor_add_source, batch, uri.c_str(), name, id);
}

inline int add_source(GstElement* batch, GstElement* source, const char* name = nullptr,
                      int id = GST_CUDA_TENSOR_NEXT_ID) {
  return call(gst_cuda_tensor_add_source_element, batch, source, name, id);
}

inline void remove_source(GstElement* batch, int id) {
  call(gst_cuda_tensor_remove_source, batch, id);
}

/// The id of the source, if the message is an error that has cost only that.
inline std::optional<int> failed_source(GstMessage* message) {
  const int id = gst_cuda_tensor_get_failed_source(message);
  return id >= 0 ? std::optional(id) : std::nullopt;
}

/// Makes a pipeline that is in NULL work in your CUcontext.
inline void set_cuda_context(GstElement* pipeline, int device, void* cuda_context) {
  GstContext* context = call(gst_cuda_tensor_context_new, device, cuda_context);
  gst_element_set_context(pipeline, context);
  gst_context_unref(context);
}

}  // namespace gstcudatensor
