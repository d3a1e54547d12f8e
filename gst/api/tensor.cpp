// The handle, and what it says about itself.
#include "gst/api/boundary.hpp"

using namespace cudatensor;
using namespace cudatensor::gst;

static_assert(GST_CUDA_TENSOR_FLOAT64 == static_cast<int>(DType::float64) &&
                  GST_CUDA_TENSOR_FLOAT64 + 1 == kDTypeCount,
              "the two lists of types are cast to one another");

GType gst_cuda_tensor_get_type() {
  static const GType type = g_boxed_type_register_static(
      "GstCudaTensor", reinterpret_cast<GBoxedCopyFunc>(gst_cuda_tensor_ref),
      reinterpret_cast<GBoxedFreeFunc>(gst_cuda_tensor_unref));
  return type;
}

GstCudaTensor* gst_cuda_tensor_ref(GstCudaTensor* tensor) {
  g_return_val_if_fail(tensor != nullptr, nullptr);
  ++tensor->references;
  return tensor;
}

void gst_cuda_tensor_unref(GstCudaTensor* tensor) {
  g_return_if_fail(tensor != nullptr);
  if (--tensor->references == 0) delete tensor;
}

const gchar* gst_cuda_tensor_dtype_get_name(GstCudaTensorDType dtype) {
  return static_cast<size_t>(dtype) < kDTypeCount ? name_of(static_cast<DType>(dtype)) : nullptr;
}

const gchar* gst_cuda_tensor_get_name(const GstCudaTensor* tensor) {
  g_return_val_if_fail(tensor != nullptr, nullptr);
  return tensor->name.c_str();
}

GstCudaTensorDType gst_cuda_tensor_get_dtype(const GstCudaTensor* tensor) {
  g_return_val_if_fail(tensor != nullptr, GST_CUDA_TENSOR_UINT8);
  return static_cast<GstCudaTensorDType>(tensor->type.dtype);
}

guint gst_cuda_tensor_get_n_dims(const GstCudaTensor* tensor) {
  g_return_val_if_fail(tensor != nullptr, 0);
  return tensor->type.shape.rank();
}

const gint64* gst_cuda_tensor_get_dims(const GstCudaTensor* tensor) {
  g_return_val_if_fail(tensor != nullptr, nullptr);
  return tensor->type.shape.begin();
}

gsize gst_cuda_tensor_get_size(const GstCudaTensor* tensor) {
  g_return_val_if_fail(tensor != nullptr, 0);
  return tensor->type.bytes();
}

gint gst_cuda_tensor_get_device(const GstCudaTensor* tensor) {
  g_return_val_if_fail(tensor != nullptr, GST_CUDA_TENSOR_HOST);
  const Device& device = tensor->storage->device();
  return device.is_cuda() ? device.info().ordinal : GST_CUDA_TENSOR_HOST;
}

gpointer gst_cuda_tensor_get_cuda_context(const GstCudaTensor* tensor) {
  g_return_val_if_fail(tensor != nullptr, nullptr);
  return tensor->storage->device().info().context;
}

gsize gst_cuda_tensor_get_n_labels(const GstCudaTensor* tensor) {
  g_return_val_if_fail(tensor != nullptr, 0);
  return tensor->labels ? tensor->labels->size() : 0;
}

const gchar* gst_cuda_tensor_get_label(const GstCudaTensor* tensor, gsize index) {
  return index < gst_cuda_tensor_get_n_labels(tensor) ? (*tensor->labels)[index].c_str() : nullptr;
}

GstCudaTensorLayout gst_cuda_tensor_get_layout(const GstCudaTensor* tensor) {
  g_return_val_if_fail(tensor != nullptr, GST_CUDA_TENSOR_LAYOUT_NONE);
  if (!tensor->image) return GST_CUDA_TENSOR_LAYOUT_NONE;
  return tensor->image->layout == Layout::nchw ? GST_CUDA_TENSOR_LAYOUT_NCHW
                                               : GST_CUDA_TENSOR_LAYOUT_NHWC;
}

GstCudaTensorColor gst_cuda_tensor_get_color(const GstCudaTensor* tensor) {
  g_return_val_if_fail(tensor != nullptr, GST_CUDA_TENSOR_COLOR_NONE);
  if (!tensor->image || !tensor->image->color) return GST_CUDA_TENSOR_COLOR_NONE;
  switch (*tensor->image->color) {
    case Color::rgb: return GST_CUDA_TENSOR_COLOR_RGB;
    case Color::bgr: return GST_CUDA_TENSOR_COLOR_BGR;
    default: return GST_CUDA_TENSOR_COLOR_GRAY;
  }
}

gboolean gst_cuda_tensor_get_range(const GstCudaTensor* tensor, guint channel, gdouble* low,
                                   gdouble* high, GError** error) {
  return guard(error, [&] {
    const std::optional<ImageInfo>& image = given(tensor, "tensor").image;
    require(image.has_value(), "the tensor \"", tensor->name, "\" is not an image");
    const int64_t channels = image->as_nchw(tensor->view()).size(1);
    require(channel < channels, "there is no channel ", channel, " among ", channels);
    given(low, "low") = image->low[channel];
    given(high, "high") = image->high[channel];
  });
}
