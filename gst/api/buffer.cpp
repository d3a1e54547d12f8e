// Finding a buffer's tensors, and attaching more.
#include "gst/api/boundary.hpp"
#include "gst/core/caps.hpp"
#include "gst/core/identity.hpp"
#include "gst/core/meta.hpp"

using namespace cudatensor;
using namespace cudatensor::gst;

namespace {

constexpr std::string_view kPayload = "payload";

std::optional<TensorType> type_under(const GstCaps* caps) {
  require(gst_caps_is_fixed(caps), "the caps ", to_string(caps), " are not fixed");
  if (!gst_structure_has_name(gst_caps_get_structure(caps, 0), kTensorMedia)) return std::nullopt;
  return parse_tensor_caps(caps);
}

// While a second buffer shares the memory, whoever maps the first for writing gets a copy.
std::shared_ptr<Storage> frozen(std::shared_ptr<Storage> storage, GstBuffer* buffer) {
  const auto held = std::make_shared<std::pair<std::shared_ptr<Storage>, Ref<GstBuffer>>>(
      std::move(storage), gst_buffer_copy_region(buffer, GST_BUFFER_COPY_MEMORY, 0, -1));
  return {held, held->first.get()};
}

std::optional<SharedTensor> find_payload(GstBuffer* buffer, const GstCaps* caps) {
  const SharedTensor* described = described_payload(buffer);
  std::optional<TensorType> type;
  if (described != nullptr) type = described->type;
  if (caps != nullptr) type = type_under(caps);
  if (!type) return std::nullopt;
  SharedTensor payload = payload_of(buffer, *type);
  payload.storage = frozen(std::move(payload.storage), buffer);
  if (payload.name.empty()) payload.name = kPayload;
  return payload;
}

SharedTensor find(GstBuffer* buffer, const GstCaps* caps, const char* name) {
  if (auto named = find_named(buffer, name != nullptr ? name : "image")) return std::move(*named);
  std::optional<SharedTensor> payload = find_payload(buffer, caps);
  if (payload && (name == nullptr || name == kPayload || name == payload->name))
    return std::move(*payload);
  throw NotFound(concat("the buffer has no tensor named \"", name != nullptr ? name : "image",
                        "\"; it has ", list_of_tensors(buffer, payload ? payload->name : "")));
}

}  // namespace

GstCudaTensor* gst_cuda_tensor_find(GstBuffer* buffer, const GstCaps* caps, const gchar* name,
                                    GError** error) {
  return guard(error,
               [&] { return new GstCudaTensor(find(&given(buffer, "buffer"), caps, name)); });
}

GPtrArray* gst_cuda_tensor_list(GstBuffer* buffer, const GstCaps* caps, GError** error) {
  return guard(error, [&] {
    g_autoptr(GPtrArray) tensors =
        g_ptr_array_new_with_free_func(reinterpret_cast<GDestroyNotify>(gst_cuda_tensor_unref));
    if (auto payload = find_payload(&given(buffer, "buffer"), caps))
      g_ptr_array_add(tensors, new GstCudaTensor(std::move(*payload)));
    for (const std::string& name : tensor_names(buffer))
      g_ptr_array_add(tensors, new GstCudaTensor(*find_named(buffer, name)));
    return std::exchange(tensors, nullptr);
  });
}

GstCudaTensor* gst_cuda_tensor_find_frames(GstBuffer* buffer, GError** error) {
  return guard(error, [&] {
    const SlotTable frames = frame_slots(&given(buffer, "buffer"));
    return new GstCudaTensor(tensor_of_slots(frames ? frames : make_table({})));
  });
}

GstBuffer* gst_cuda_tensor_make_meta_writable(GstBuffer* buffer) {
  g_return_val_if_fail(GST_IS_BUFFER(buffer), nullptr);
  return with_writable_meta(Ref(buffer)).release();
}

gboolean gst_cuda_tensor_attach(GstBuffer* buffer, const gchar* name, const GstCudaTensor* tensor,
                                GError** error) {
  return guard(error, [&] {
    SharedTensor named = given(tensor, "tensor");
    named.name = &given(name, "name");
    require(!named.name.empty(), "the name is empty");
    require(named.name != kPayload,
            "the name \"payload\" stands for the buffer's own; use another");
    // A single axis would have to become [1,C], so it is left to whoever reads it.
    if (named.type.shape.rank() > 1) assign_slots(named, &writable(buffer));
    attach(&writable(buffer), std::move(named));
  });
}
