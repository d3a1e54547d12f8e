// Adding and removing a cudabatch's sources.
#include <cstring>

#include "gst/api/boundary.hpp"
#include "gst/core/controls.hpp"

using namespace cudatensor;
using namespace cudatensor::gst;

namespace {

SourceRoster& roster_of(GstElement* batch) {
  SourceRoster* roster = SourceRoster::of(&given(batch, "batch"));
  if (roster == nullptr)
    throw InvalidArgument(concat(GST_OBJECT_NAME(batch), " is not a cudabatch"));
  return *roster;
}

// The id of the pad that the element feeds, or fed, if it is a whole source by itself.
gint fed_id(GstObject* object) {
  if (!GST_IS_ELEMENT(object) || GST_ELEMENT(object)->numsinkpads > 0) return -1;
  const Ref output(gst_element_get_static_pad(GST_ELEMENT(object), "src"));
  const Ref pad(output ? gst_pad_get_peer(output.get()) : nullptr);
  const Ref batch(pad ? gst_pad_get_parent_element(pad.get()) : nullptr);
  if (!batch || SourceRoster::of(batch.get()) == nullptr)
    return static_cast<gint>(
        GPOINTER_TO_UINT(g_object_get_data(G_OBJECT(object), kRemovedSourceKey)) - 1);
  return std::atoi(GST_OBJECT_NAME(pad.get()) + std::strlen("sink_"));
}

}  // namespace

gint gst_cuda_tensor_add_source_element(GstElement* batch, GstElement* source, const gchar* name,
                                        gint id, GError** error) {
  gint added = -1;
  guard(error, [&] {
    const Ref<GstElement> held = take_floating(&given(source, "source"));
    added = roster_of(batch).add(source, name != nullptr ? name : "",
                                 id != GST_CUDA_TENSOR_NEXT_ID ? std::optional(id) : std::nullopt);
  });
  return added;
}

gint gst_cuda_tensor_add_source(GstElement* batch, const gchar* uri, const gchar* name, gint id,
                                GError** error) {
  return gst_cuda_tensor_add_source_element(
      batch, gst_element_factory_make_full("cudaurisrc", "uri", uri, nullptr), name, id, error);
}

gboolean gst_cuda_tensor_remove_source(GstElement* batch, gint id, GError** error) {
  return guard(error, [&] { roster_of(batch).remove(id); });
}

gint gst_cuda_tensor_get_failed_source(GstMessage* message) {
  g_return_val_if_fail(GST_IS_MESSAGE(message), -1);
  if (GST_MESSAGE_TYPE(message) != GST_MESSAGE_ERROR) return -1;
  const GstStructure* details = nullptr;
  gst_message_parse_error_details(message, &details);
  gint id = -1;
  if (details != nullptr) gst_structure_get_int(details, "cudatensor-source", &id);
  for (auto sender = Ref<GstObject>::share(message->src); sender && id < 0;) {
    id = fed_id(sender.get());
    sender = Ref(gst_object_get_parent(sender.get()));
  }
  return id;
}
