#include "gst/elements/base/compute.hpp"

#include <gst/video/video.h>

#include "gst/core/caps.hpp"
#include "gst/core/upstream_cuda.hpp"
#include "gst/core/warnings.hpp"

namespace cudatensor::gst {
namespace {

bool suits(GstContext* context, int device_id) {
  guint offered = 0;
  return context != nullptr &&
         gst_structure_get_uint(gst_context_get_structure(context), "cuda-device-id", &offered) &&
         (device_id < 0 || offered == static_cast<guint>(device_id));
}

// The GPU that our elements in the pipeline were given; -1 if that is none, or more than one. Sinks
// open first, so an element cannot wait for the one that was given it to announce its context.
int named_device(GstElement* element) {
  std::set<int> ids;
  for (const Ref<GstElement>& each : elements_beside(element)) {
    GObject* other = G_OBJECT(each.get());
    int id = -1;
    if (Settable::of(other) != nullptr &&
        g_object_class_find_property(G_OBJECT_GET_CLASS(other), "cuda-device-id") != nullptr)
      g_object_get(other, "cuda-device-id", &id, nullptr);
    if (id >= 0) ids.insert(id);
  }
  return ids.size() == 1 ? *ids.begin() : -1;
}

}  // namespace

GType ComputeSettings::backend_type() {
  static const GType type = enum_type<Backend>(
      "GstCudaTensorBackend", {{Backend::automatic, "auto", "CUDA, or else the CPU with a warning"},
                               {Backend::cuda, "cuda", "CUDA; an error if there is no usable GPU"},
                               {Backend::cpu, "cpu", "The CPU"}});
  return type;
}

void Compute::open(const ComputeSettings& settings) {
  const std::pair wanted(settings.backend, settings.cuda_device_id);
  if (opened_with_ == wanted) return;
  close();
  if (settings.backend != Backend::cpu) {
    try {
      const int id =
          settings.cuda_device_id >= 0 ? settings.cuda_device_id : named_device(element());
      Ref<GstContext> context = find_context(id);
      if (!context) context = announce_primary_context(id);
      device_ = device_of(context.get());
      const std::lock_guard lock(mutex_);
      context_ = context;
    } catch (const CudaError& error) {
      if (settings.backend == Backend::cuda) {
        throw CudaError(concat("backend=cuda needs a usable GPU: ", error.what()));
      }
      warn_of_fallback(error.what());
    }
  }
  opened_with_ = wanted;
  GST_CAT_INFO_OBJECT(owner_.category(), element(), "running on the %s",
                      device_.info().name.c_str());
}

void Compute::close() {
  engine_.reset();
  opened_with_.reset();
  device_ = Device::cpu();
  const std::lock_guard lock(mutex_);
  context_ = {};
}

void Compute::start(const ComputeSettings& settings) {
  open(settings);  // The backend may have been set in READY.
  engine_ = std::make_unique<Engine>(device_, settings.max_memory);
}

Ref<GstContext> Compute::cuda_context() const {
  const std::lock_guard lock(mutex_);
  return context_;
}

// In upstream's order: one that was set on us, downstream's, upstream's, and the application's.
Ref<GstContext> Compute::find_context(int device_id) const {
  const auto given = [&] {
    const Ref context(gst_element_get_context(element(), kCudaContextType));
    return suits(context.get(), device_id) ? context : Ref<GstContext>();
  };
  if (Ref<GstContext> context = given()) return context;

  struct Search {
    int device_id;
    Ref<GstContext> found;
  } search{device_id};
  const auto ask_peer = [](GstElement* /*element*/, GstPad* pad, gpointer data) -> gboolean {
    auto& [wanted, found] = *static_cast<Search*>(data);
    const Ref query(gst_query_new_context(kCudaContextType));
    GstContext* context = nullptr;
    if (gst_pad_peer_query(pad, query.get())) gst_query_parse_context(query.get(), &context);
    if (suits(context, wanted)) found = Ref<GstContext>::share(context);
    return !found;
  };
  gst_element_foreach_src_pad(element(), ask_peer, &search);
  if (!search.found) gst_element_foreach_sink_pad(element(), ask_peer, &search);
  if (search.found) return search.found;

  gst_element_post_message(element(),
                           gst_message_new_need_context(GST_OBJECT(element()), kCudaContextType));
  return given();
}

Ref<GstContext> Compute::announce_primary_context(int device_id) const {
  Ref<GstContext> context = wrap_context(Device::cuda(std::max(device_id, 0)));
  gst_element_post_message(
      element(), gst_message_new_have_context(GST_OBJECT(element()), Ref(context).release()));
  return context;
}

void Compute::warn_of_fallback(const char* cause) const {
  if (!is_first_warning(element(), "cudatensor-no-gpu")) return;
  GST_ELEMENT_WARNING(element(), RESOURCE, NOT_FOUND,
                      ("running on the CPU, as there is no usable GPU: %s", cause),
                      ("set backend=cpu to run there without this warning"));
}

bool Compute::answer_context(GstQuery* query) const {
  const char* type = nullptr;
  if (GST_QUERY_TYPE(query) != GST_QUERY_CONTEXT) return false;
  gst_query_parse_context_type(query, &type);
  const Ref<GstContext> context = cuda_context();
  if (!context || g_strcmp0(type, kCudaContextType) != 0) return false;
  gst_query_set_context(query, context.get());
  return true;
}

void Compute::propose_pool(GstQuery* query, unsigned held) {
  GstCaps* caps = nullptr;
  gboolean needs_pool = FALSE;
  gst_query_parse_allocation(query, &caps, &needs_pool);
  GstAllocator* pinned = engine().pinned_allocator();
  GstVideoInfo info;
  if (pinned == nullptr || caps == nullptr || gst_query_get_n_allocation_pools(query) > 0 ||
      !gst_structure_has_name(gst_caps_get_structure(caps, 0), kVideoMedia) ||
      !gst_video_info_from_caps(&info, caps)) {
    return;
  }
  if (is_in_cuda_memory(caps)) {
    // Given a pool, nvh264dec would wait for its few surfaces instead of copying out of them.
    gst_query_add_allocation_pool(query, nullptr, info.size, held, 0);
    return;
  }
  const Ref pool(needs_pool ? gst_video_buffer_pool_new() : nullptr);
  if (pool) {
    GstStructure* config = gst_buffer_pool_get_config(pool.get());
    gst_buffer_pool_config_set_params(config, caps, info.size, 0, 0);
    gst_buffer_pool_config_set_allocator(config, pinned, nullptr);
    gst_buffer_pool_set_config(pool.get(), config);
  }
  gst_query_add_allocation_pool(query, pool.get(), info.size, 0, 0);
  // Upstream configures the pool with the query's first allocator.
  if (gst_query_get_n_allocation_params(query) == 0)
    gst_query_add_allocation_param(query, pinned, nullptr);
}

void propose_video_metas(GstQuery* query) {
  gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, nullptr);
  gst_query_add_allocation_meta(query, GST_VIDEO_CROP_META_API_TYPE, nullptr);
}

}  // namespace cudatensor::gst
