// An element of your own, on the installed headers alone. It attaches the tensor "greenness":
//   ... ! cudaresize ! greenness ! cudatensorstats tensor=greenness ! cudatensorsink
#include <gst/base/gstbasetransform.h>

#include <gst/cudatensor/typed.hpp>

#include "examples/element/greenness.hpp"

#define PACKAGE "greenness"

namespace {

struct Greenness {
  GstBaseTransform parent;
  cudatensor::Stream* stream;  // Made at the first buffer, on that one's device.
};

using GreennessClass = GstBaseTransformClass;
G_DEFINE_TYPE(Greenness, greenness, GST_TYPE_BASE_TRANSFORM)

GstFlowReturn process(GstBaseTransform* element, GstBuffer* buffer) try {
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(element->sinkpad);
  const auto tensor = gstcudatensor::Tensor::find(buffer, nullptr, caps);
  cudatensor::Stream*& stream = reinterpret_cast<Greenness*>(element)->stream;
  if (stream == nullptr) stream = new cudatensor::Stream(gstcudatensor::device_of(tensor));

  const gstcudatensor::Input<float, 4> images(tensor, *stream);
  gstcudatensor::attach(buffer, "greenness", greenness(images.view(), *stream), tensor);
  return GST_FLOW_OK;
} catch (const std::exception& error) {
  GST_ELEMENT_ERROR(element, STREAM, FAILED, ("%s", error.what()), (nullptr));
  return GST_FLOW_ERROR;
}

gboolean stop(GstBaseTransform* element) {
  delete std::exchange(reinterpret_cast<Greenness*>(element)->stream, nullptr);
  return TRUE;
}

void greenness_init(Greenness* /*self*/) {}

void greenness_class_init(GreennessClass* klass) {
  GstElementClass* element = GST_ELEMENT_CLASS(klass);
  gst_element_class_set_static_metadata(element, "Greenness", "Filter/Analyzer/Video",
                                        "Attaches an image's excess green index",
                                        "The cudatensor authors");
  g_autoptr(GstCaps) any = gst_caps_new_any();
  gst_element_class_add_pad_template(
      element, gst_pad_template_new("sink", GST_PAD_SINK, GST_PAD_ALWAYS, any));
  gst_element_class_add_pad_template(element,
                                     gst_pad_template_new("src", GST_PAD_SRC, GST_PAD_ALWAYS, any));
  klass->transform_ip = process;
  klass->stop = stop;
}

gboolean register_element(GstPlugin* plugin) {
  return gst_element_register(plugin, "greenness", GST_RANK_NONE, greenness_get_type());
}

}  // namespace

GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, greenness, "An example for cudatensor",
                  register_element, "1.0", "MIT/X11", PACKAGE, "Unknown package origin")
