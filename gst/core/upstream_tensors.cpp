#include "gst/core/upstream_tensors.hpp"

#include <gst/analytics/analytics.h>

#include <algorithm>
#include <array>
#include <span>

#include "gst/core/meta.hpp"

namespace cudatensor::gst::upstream_tensors {
namespace {

// In the order of DType.
constexpr std::array<GstTensorDataType, kDTypeCount> kTypes = {
    GST_TENSOR_DATA_TYPE_INT8,     GST_TENSOR_DATA_TYPE_UINT8,   GST_TENSOR_DATA_TYPE_INT16,
    GST_TENSOR_DATA_TYPE_UINT16,   GST_TENSOR_DATA_TYPE_INT32,   GST_TENSOR_DATA_TYPE_UINT32,
    GST_TENSOR_DATA_TYPE_INT64,    GST_TENSOR_DATA_TYPE_UINT64,  GST_TENSOR_DATA_TYPE_FLOAT16,
    GST_TENSOR_DATA_TYPE_BFLOAT16, GST_TENSOR_DATA_TYPE_FLOAT32, GST_TENSOR_DATA_TYPE_FLOAT64};

std::optional<DType> dtype_in(const GstTensor& entry) {
  const auto* found = std::find(kTypes.begin(), kTypes.end(), entry.data_type);
  if (found == kTypes.end()) return std::nullopt;
  return static_cast<DType>(found - kTypes.begin());
}

std::string_view name_in(const GstTensor& entry) {
  return entry.id != 0 ? g_quark_to_string(entry.id) : "";
}

// From 1.28 each inference element adds a meta of its own. The oldest comes first.
std::vector<GstTensorMeta*> metas_of(GstBuffer* buffer) {
  std::vector<GstTensorMeta*> metas;
  gpointer state = nullptr;
  while (GstMeta* meta = gst_buffer_iterate_meta_filtered(buffer, &state, GST_TENSOR_META_API_TYPE))
    metas.push_back(reinterpret_cast<GstTensorMeta*>(meta));
  return metas;
}

std::span<GstTensor*> entries_of(GstTensorMeta* meta) { return {meta->tensors, meta->num_tensors}; }

// To the first meta, which is the one that gst_buffer_get_tensor_meta() gives.
void append(GstBuffer* buffer, GstTensor* entry) {
  GstTensorMeta* meta = gst_buffer_get_tensor_meta(buffer);
  if (meta == nullptr) meta = gst_buffer_add_tensor_meta(buffer);
  meta->tensors = g_renew(GstTensor*, meta->tensors, meta->num_tensors + 1);
  meta->tensors[meta->num_tensors++] = entry;
}

// `dims_order` is not heeded: ONNX Runtime's outputs are in C order, yet those of YOLO models are
// labelled col-major.
SharedTensor read(const GstTensor& entry) {
  const std::optional<DType> dtype = dtype_in(entry);
  require(dtype.has_value(), "its type is not an integer or a float of 8 to 64 bits");
  require(entry.data != nullptr && entry.num_dims > 0, "it has no data or no axes");
  TensorType type{*dtype};
  for (const gsize size : std::span(entry.dims, entry.num_dims))
    type.shape.push_back(static_cast<int64_t>(size));
  const size_t size = gst_buffer_get_size(entry.data);
  require(size == static_cast<size_t>(type.bytes()), "it has ", size, " bytes, and ", type.dtype,
          type.shape, " needs ", type.bytes());
  if (size > 0) return payload_of(entry.data, type);
  return {.type = type, .storage = std::make_shared<Storage>(nullptr, 0, nullptr)};
}

}  // namespace

std::vector<std::string> names(GstBuffer* buffer) {
  std::vector<std::string> found;
  for (GstTensorMeta* meta : metas_of(buffer)) {
    for (const GstTensor* entry : entries_of(meta)) {
      if (entry->id != 0 && dtype_in(*entry)) found.emplace_back(name_in(*entry));
    }
  }
  return found;
}

std::optional<SharedTensor> find(GstBuffer* buffer, const std::string& name) try {
  const GstTensor* newest = nullptr;
  for (GstTensorMeta* meta : metas_of(buffer)) {
    for (const GstTensor* entry : entries_of(meta)) {
      if (name_in(*entry) == name) newest = entry;
    }
  }
  if (newest == nullptr) return std::nullopt;
  SharedTensor tensor = read(*newest);
  tensor.name = name;
  return tensor;
} catch (const InvalidArgument& error) {
  throw InvalidArgument(concat("cannot read \"", name, "\" of the GstTensorMeta: ", error.what()));
}

void replace(GstBuffer* buffer, const SharedTensor& tensor) {
  remove(buffer, tensor.name);
  // Upstream takes a size of 0 to mean any.
  if (tensor.type.bytes() == 0) return;
  Ref<GstBuffer> data = make_tensor_buffer(tensor);
  GST_MINI_OBJECT_FLAG_SET(gst_buffer_peek_memory(data.get(), 0), GST_MEMORY_FLAG_READONLY);
  std::vector<gsize> dims(tensor.type.shape.begin(), tensor.type.shape.end());
  append(buffer,
         gst_tensor_new_simple(g_quark_from_string(tensor.name.c_str()),
                               kTypes[static_cast<size_t>(tensor.type.dtype)], data.release(),
                               GST_TENSOR_DIM_ORDER_ROW_MAJOR, dims.size(), dims.data()));
}

void remove(GstBuffer* buffer, std::string_view name) {
  for (GstTensorMeta* meta : metas_of(buffer)) {
    gsize kept = 0;
    for (GstTensor* entry : entries_of(meta)) {
      if (name_in(*entry) == name) {
        gst_tensor_free(entry);
      } else {
        meta->tensors[kept++] = entry;
      }
    }
    meta->num_tensors = kept;
    if (kept == 0) gst_buffer_remove_meta(buffer, &meta->meta);
  }
}

void complete_copy(GstBuffer* from, GstBuffer* to) {
  if (GST_TENSOR_META_INFO->transform_func != nullptr) return;
  for (GstTensorMeta* meta : metas_of(from)) {
    for (const GstTensor* entry : entries_of(meta)) append(to, gst_tensor_copy(entry));
  }
}

}  // namespace cudatensor::gst::upstream_tensors
