// What a buffer holds: its tensors and their slots.
#include "gst/api/boundary.hpp"
#include "gst/python/native/module.hpp"

namespace cudatensor::python {
namespace {

Object as_object(bool is_known, const GstCudaTensorRect& rect) {
  return is_known ? build("iiii", rect.x, rect.y, rect.width, rect.height) : none();
}

Object as_object(GstClockTime time) {
  return GST_CLOCK_TIME_IS_VALID(time) ? build("k", time) : none();
}

Object region_of(const GstCudaTensorSlot& slot) {
  if (!slot.has_region) return none();
  return build("lNNN", slot.region_id, as_object(true, slot.region).release(),
               text(slot.region_label).release(), truth(slot.region_is_object).release());
}

Object as_object(const GstCudaTensorSlot& slot) {
  const double* map = slot.to_frame;
  return build(
      "iNlNNlNNNNNl", slot.source, text(slot.name).release(), slot.frame,
      truth(slot.discont).release(), as_object(slot.pts).release(), slot.time,
      (slot.has_size ? build("ii", slot.width, slot.height) : none()).release(),
      as_object(slot.has_content, slot.content).release(),
      (slot.has_to_frame ? build("dddddd", map[0], map[1], map[2], map[3], map[4], map[5]) : none())
          .release(),
      region_of(slot).release(), as_object(slot.position).release(), slot.captured);
}

Object slots(const Tensor& tensor) {
  Object list = build("[]");
  for (const GstCudaTensorSlot& slot : tensor.slots()) append(list, as_object(slot));
  return list;
}

Object select_slots(const Tensor& tensor, PyObject* indices) {
  return handle(tensor.select_slots(items_of<guint>(indices)));
}

Object valid_rows(const Tensor& tensor) {
  gst::SharedTensor rows = *tensor.get();
  if (rows.slots) rows.type.shape[0] = std::ssize(*rows.slots);
  return handle(Tensor(new GstCudaTensor(std::move(rows))));
}

Object describe(const Tensor& tensor) {
  const Object shape = build("[]");
  for (const gint64 size : tensor.dims()) append(shape, build("l", size));
  return build("NsiN", PyList_AsTuple(shape.get()), gst_cuda_tensor_dtype_get_name(tensor.dtype()),
               tensor.device(), truth(gst_cuda_tensor_get_n_labels(tensor.get()) > 0).release());
}

Object model_id(const Tensor& tensor) {
  const auto& model = tensor.get()->model;
  return text(model ? model->tensor_id.c_str() : nullptr);
}

Object address(const Tensor& tensor, int on_host) {
  const void* data = gst_cuda_tensor_get_data(tensor.get());
  if (on_host) without_gil([&] { data = tensor.host_data(); });
  return build("k", reinterpret_cast<uintptr_t>(data));
}

Object label(const Tensor& tensor, int64_t index) { return text(tensor.label(index)); }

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
      return to_python(buffer, gst_sample_get_caps(pulled));
  }
}

}  // namespace

Object to_python(GstBuffer* buffer, const GstCaps* caps) {
  const Object tensors = build("[]");
  for (const Tensor& tensor : Tensor::list(buffer, caps))
    append(tensors, build("NN", text(tensor.name().c_str()).release(), handle(tensor).release()));
  return build("ONN", tensors.get(), handle(Tensor::find_frames(buffer)).release(),
               frames_in(buffer, caps).release());
}

PyMethodDef batch_methods[] = {
    method<slots>("slots"),
    method<select_slots>("select_slots"),
    method<valid_rows>("valid_rows"),
    method<describe>("describe"),
    method<address>("address"),
    method<label>("label"),
    method<model_id>("model_id"),
    method<watch_appsink>("watch_appsink"),
    method<pull>("pull"),
    {},
};

}  // namespace cudatensor::python
