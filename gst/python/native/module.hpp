// The parts of the extension. Each table ends with an empty entry; _native.pyi describes them.
#pragma once

#include "gst/core/ref.hpp"
#include "gst/cudatensor/cudatensor.hpp"
#include "gst/python/native/binding.hpp"
#include "tensor/error.hpp"

namespace cudatensor::python {

using gst::Ref;
using gst::take_string;
using gstcudatensor::call;
using gstcudatensor::Tensor;
using Element = Ref<GstElement>;

extern PyMethodDef batch_methods[];
extern PyMethodDef dlpack_methods[];
extern PyMethodDef frame_methods[];
extern PyMethodDef pipeline_methods[];
extern PyMethodDef property_methods[];
extern PyMethodDef source_methods[];
extern PyMethodDef tap_methods[];

std::vector<Element> children_of(const Element& pipeline);

/// A structure's fields, as a dict.
Object to_python(const GstStructure* structure);

/// A handle on the pictures of video or a frame batch; else None.
Object frames_in(GstBuffer* buffer, const GstCaps* caps);

/// A buffer's tensors, one that stands for its frames, and their pictures.
Object to_python(GstBuffer* buffer, const GstCaps* caps);

inline bool is_gap(GstBuffer* buffer) {
  return GST_BUFFER_FLAG_IS_SET(buffer, GST_BUFFER_FLAG_GAP) && gst_buffer_get_size(buffer) == 0;
}

/// Makes the pipeline's bus readable, which is all that Python waits for.
inline void wake_caller(GstElement* element) {
  gst_element_post_message(
      element, gst_message_new_application(nullptr, gst_structure_new_empty("cudatensor-wake")));
}

}  // namespace cudatensor::python
