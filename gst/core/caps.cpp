#include "gst/core/caps.hpp"

#include <cmath>

#include "gst/core/video_format.hpp"

namespace cudatensor::gst {
namespace {

Ref<GstCaps> parse(const std::string& text) { return Ref(gst_caps_from_string(text.c_str())); }

// 0 if it is none. GStreamer reads a number that is too long for an int as a double.
double number_in(const GValue* value) {
  const bool is_number = G_VALUE_HOLDS_INT(value) || G_VALUE_HOLDS_UINT(value) ||
                         G_VALUE_HOLDS_INT64(value) || G_VALUE_HOLDS_UINT64(value) ||
                         G_VALUE_HOLDS_DOUBLE(value);
  GValue number = G_VALUE_INIT;
  g_value_init(&number, G_TYPE_DOUBLE);
  return is_number && g_value_transform(value, &number) ? g_value_get_double(&number) : 0;
}

}  // namespace

// Only the type is named: on GStreamer 1.22, ranges inside `dims` fail the subset test.
Ref<GstCaps> any_tensor_caps() {
  std::string types;
  for (size_t i = 0; i < kDTypeCount; ++i) types += concat(i > 0 ? "," : "", static_cast<DType>(i));
  return parse(concat(kTensorMedia, ",type={", types, "}"));
}

Ref<GstCaps> any_batch_caps() {
  return parse(concat(kBatchMedia, ",batch-size=[1,", kMaxSlots, "]"));
}

// Sizes are left open, so that a frame beyond the limit gets an error that names it. The rate
// is of no use to us, so caps without one are taken too.
Ref<GstCaps> any_video_caps() {
  const std::vector<GstVideoFormat>& formats = readable_formats();
  const auto in_memory = [&](GstCapsFeatures* features) {
    Ref caps(gst_video_make_raw_caps_with_features(formats.data(), formats.size(), features));
    gst_structure_remove_field(gst_caps_get_structure(caps.get(), 0), "framerate");
    return caps;
  };
  if constexpr (!kWithCuda) return in_memory(nullptr);
  return join({in_memory(gst_caps_features_from_string(kCudaFeature)), in_memory(nullptr)});
}

Ref<GstCaps> any_stream_caps() {
  return join({any_video_caps(), any_batch_caps(), any_tensor_caps()});
}

Ref<GstCaps> join(std::initializer_list<Ref<GstCaps>> parts) {
  Ref all(gst_caps_new_empty());
  for (const Ref<GstCaps>& part : parts) gst_caps_append(all.get(), gst_caps_copy(part.get()));
  return all;
}

Ref<GstCaps> intersect(GstCaps* preferred, GstCaps* other) {
  if (preferred == nullptr) return Ref<GstCaps>::share(other);
  if (other == nullptr) return Ref<GstCaps>::share(preferred);
  return Ref(gst_caps_intersect_full(preferred, other, GST_CAPS_INTERSECT_FIRST));
}

bool is_in_cuda_memory(const GstCaps* caps) {
  return gst_caps_features_contains(gst_caps_get_features(caps, 0), kCudaFeature);
}

Ref<GstCaps> in_cuda_memory(const GstCaps* caps) {
  Ref copy(gst_caps_copy(caps));
  gst_caps_set_features(copy.get(), 0, gst_caps_features_from_string(kCudaFeature));
  return copy;
}

Ref<GstCaps> common_cuda_caps() {
  return parse(concat(
      kVideoMedia, '(', kCudaFeature, "),format=",
      "{RGB,BGR,RGBx,BGRx,RGBA,BGRA,ARGB,ABGR,RGBP,BGRP,GBR,NV12,NV21,I420,YV12,Y444,P010_10LE,"
      "P016_LE,I420_10LE,Y444_16LE}"));
}

Ref<GstCaps> tensor_caps(const TensorType& type) {
  std::string dims;
  for (const int64_t size : type.shape) dims += concat(dims.empty() ? "" : ",", size);
  return parse(
      concat(kTensorMedia, ",type=", type.dtype, ",dims=<", dims, ">,dims-order=row-major"));
}

Ref<GstCaps> batch_caps(int batch_size) {
  return Ref(gst_caps_new_simple(kBatchMedia, "batch-size", G_TYPE_INT, batch_size, nullptr));
}

TensorType parse_tensor_caps(const GstCaps* caps) {
  const auto expect = [&](bool condition, const char* cause) {
    if (!condition) throw InvalidArgument(concat("the caps ", to_string(caps), " ", cause));
  };
  const GstStructure* fields = gst_caps_get_structure(caps, 0);
  const char* type = gst_structure_get_string(fields, "type");
  const std::optional<DType> dtype = dtype_named(type != nullptr ? type : "");
  expect(dtype.has_value(), "need a type of 8 bits or more, such as type=float32");
  expect(!gst_structure_has_field(fields, "dims-order") ||
             g_strcmp0(gst_structure_get_string(fields, "dims-order"), "row-major") == 0,
         "must have dims-order=row-major, or leave it out");

  const GValue* dims = gst_structure_get_value(fields, "dims");
  expect(dims != nullptr && GST_VALUE_HOLDS_ARRAY(dims) && gst_value_array_get_size(dims) > 0,
         "need dims, such as dims=<1,1000>");
  TensorType tensor{*dtype};
  auto bytes = static_cast<double>(size_of(tensor.dtype));
  for (guint axis = 0; axis < gst_value_array_get_size(dims); ++axis) {
    const double size = number_in(gst_value_array_get_value(dims, axis));
    expect(size >= 1 && size == std::floor(size), "need dims that are positive integers");
    bytes *= size;
    expect(bytes <= kMaxTensorBytes, "describe a tensor beyond the limit of 8 GiB");
    tensor.shape.push_back(static_cast<int64_t>(size));
  }
  return tensor;
}

int parse_batch_caps(const GstCaps* caps) {
  int size = 0;
  gst_structure_get_int(gst_caps_get_structure(caps, 0), "batch-size", &size);
  require(size >= 1 && size <= kMaxSlots, "batch-size is ", size,
          " in the caps; it must be from 1 to the limit of ", kMaxSlots);
  return size;
}

}  // namespace cudatensor::gst
