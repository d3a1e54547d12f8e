#include "gst/elements/output/record/route.hpp"

#include "gst/core/caps.hpp"
#include "gst/elements/base/events.hpp"

namespace cudatensor::gst {
namespace {

bool is_made_by(GstElement* element, const char* name) {
  const GstElementFactory* factory = gst_element_get_factory(element);
  return factory != nullptr && g_str_equal(GST_OBJECT_NAME(factory), name);
}

bool carries_batches(GstPad* pad) {
  const Ref caps(gst_pad_get_current_caps(pad));
  return caps && gst_structure_has_name(gst_caps_get_structure(caps.get(), 0), kBatchMedia);
}

std::optional<Route> route_from(GstPad* pad, GstElement* to) {
  const Ref peer(gst_pad_get_peer(pad));
  if (!peer) return std::nullopt;
  if (GST_IS_PROXY_PAD(peer.get())) {
    const Ref beyond(GST_PAD(gst_proxy_pad_get_internal(GST_PROXY_PAD(peer.get()))));
    return beyond ? route_from(beyond.get(), to) : std::nullopt;
  }
  const Ref next(gst_pad_get_parent_element(peer.get()));
  if (!next) return std::nullopt;
  if (next.get() == to) return Route{};
  std::optional<Route> route = find_route(next.get(), to);
  if (!route || route->batch_id || route->ends_in_mosaic) return route;
  if (const auto identity =
          is_made_by(next.get(), "cudabatch") ? query_identity(pad) : std::nullopt)
    route->batch_id = identity->source;
  route->ends_in_mosaic = is_made_by(next.get(), "cudaoverlay") && carries_batches(pad);
  return route;
}

}  // namespace

std::optional<Route> find_route(GstElement* from, GstElement* to) {
  struct Search {
    GstElement* to;
    std::optional<Route> found;
  } search{to};
  const auto goes_on = [](GstElement*, GstPad* pad, gpointer data) -> gboolean {
    auto& [goal, found] = *static_cast<Search*>(data);
    found = route_from(pad, goal);
    return !found;
  };
  gst_element_foreach_src_pad(from, goes_on, &search);
  return search.found;
}

}  // namespace cudatensor::gst
