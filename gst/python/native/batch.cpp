// What a buffer holds: its tensors and their slots.
#include "gst/python/native/module.hpp"

namespace cudatensor::python {
namespace {

Object to_python(bool is_known, const GstCudaTensorRect& rect) {
  return is_known ? build("iiii", rect.x, rect.y, rect.width, rect.height) : none();
}

Object to_python(const GstCudaTensorSlot& slot) {
  const double* map = slot.to_frame;
  return build(
      "iNlNNlNNNNl", slot.source, text(slot.name).release(), slot.frame,
      truth(slot.discont).release(),
      (GST_CLOCK_TIME_IS_VALID(slot.pts) ? build("k", slot.pts) : none()).release(), slot.time,
      (slot.has_size ? build("ii", slot.width, slot.height) : none()).release(),
      to_python(slot.has_content, slot.content).release(),
      (slot.has_to_frame ? build("dddddd", map[0], map[1], map[2], map[3], map[4], map[5]) : none())
          .release(),
      to_python(slot.has_region, slot.region).release(), slot.region_id);
}

template <class Owner, class GetSlot>
Object list_slots(Owner* owner, guint count, GetSlot get_slot) {
  Object slots = build("[]");
  for (guint i = 0; i < count; ++i) {
    GstCudaTensorSlot slot = GST_CUDA_TENSOR_SLOT_INIT;
    attempt(get_slot, owner, i, &slot);
    append(slots, to_python(slot));
  }
  return slots;
}

Object slots(const Tensor& tensor) {
  return list_slots(tensor.get(), gst_cuda_tensor_get_n_slots(tensor.get()),
                    gst_cuda_tensor_get_slot);
}

Object describe(const Tensor& tensor) {
  const Object shape = build("[]");
  for (guint axis = 0; axis < gst_cuda_tensor_get_n_dims(tensor.get()); ++axis)
    append(shape, build("l", gst_cuda_tensor_get_dims(tensor.get())[axis]));
  return build("NsiN", PyList_AsTuple(shape.get()),
               gst_cuda_tensor_dtype_get_name(gst_cuda_tensor_get_dtype(tensor.get())),
               gst_cuda_tensor_get_device(tensor.get()),
               truth(gst_cuda_tensor_get_n_labels(tensor.get()) > 0).release());
}

Object address(const Tensor& tensor, int on_host) {
  const void* data = gst_cuda_tensor_get_data(tensor.get());
  if (on_host) without_gil([&] { data = attempt(gst_cuda_tensor_get_host_data, tensor.get()); });
  return build("k", reinterpret_cast<uintptr_t>(data));
}

Object label(const Tensor& tensor, int64_t index) {
  return text(gst_cuda_tensor_get_label(tensor.get(), index));
}

void watch_appsink(const Element& sink) {
  const auto wake = +[](GstElement* element, gpointer) {
    wake_caller(element);
    return GST_FLOW_OK;
  };
  g_object_set(sink.get(), "emit-signals", TRUE, nullptr);
  g_signal_connect(sink.get(), "new-sample", G_CALLBACK(wake), nullptr);
}

Object pull(const Element& sink) {
  while (true) {
    GstSample* pulled = nullptr;
    without_gil(
        [&] { g_signal_emit_by_name(sink.get(), "try-pull-sample", GstClockTime{0}, &pulled); });
    const Ref sample(pulled);
    if (!sample) return none();
    if (GstBuffer* buffer = gst_sample_get_buffer(pulled); !is_gap(buffer))
      return python::to_python(buffer, gst_sample_get_caps(pulled));
  }
}

}  // namespace

Object to_python(GstBuffer* buffer, const GstCaps* caps) {
  g_autoptr(GPtrArray) found = attempt(gst_cuda_tensor_list, buffer, caps);
  const Object tensors = build("[]");
  for (guint i = 0; i < found->len; ++i) {
    const Tensor tensor = own(gst_cuda_tensor_ref(static_cast<GstCudaTensor*>(found->pdata[i])));
    append(tensors, build("NN", text(gst_cuda_tensor_get_name(tensor.get())).release(),
                          handle(tensor).release()));
  }
  const guint frames = found->len == 0 ? gst_cuda_tensor_batch_get_n_frames(buffer) : 0;
  return build("ON", tensors.get(),
               list_slots(buffer, frames, gst_cuda_tensor_batch_get_slot).release());
}

PyMethodDef batch_methods[] = {
    method<slots>("slots"),
    method<describe>("describe"),
    method<address>("address"),
    method<label>("label"),
    method<watch_appsink>("watch_appsink"),
    method<pull>("pull"),
    {},
};

}  // namespace cudatensor::python
