// The sources that feed a cudabatch, which come and go while it plays.
#include <cstring>
#include <vector>

#include "gst/python/native/module.hpp"

namespace cudatensor::python {
namespace {

std::string pad_name(int id) { return concat("sink_", id); }

GstBin* bin_of(const Element& batcher) { return GST_BIN(GST_ELEMENT_PARENT(batcher.get())); }

Object make_source() {
  Element source;
  without_gil(
      [&] { source = gst::take_floating(gst_element_factory_make("cudaurisrc", nullptr)); });
  return handle(std::move(source));
}

void link_source(const Element& batcher, const Element& source, int id) {
  without_gil([&] {
    if (GST_PAD_IS_EOS(Ref(gst_element_get_static_pad(batcher.get(), "src")).get()))
      throw Error("no source can be added: the stream has ended, as all its sources have");
    require(!Ref(gst_element_get_static_pad(batcher.get(), pad_name(id).c_str())),
            "there is already a source ", id);
    const Ref pad(gst_element_request_pad_simple(batcher.get(), pad_name(id).c_str()));
    require(bool(pad), "cudabatch takes no source ", id,
            ": ids start at 0, and 1,024 can be in use");
    gst_bin_add(bin_of(batcher), source.get());
    gst_pad_link(Ref(gst_element_get_static_pad(source.get(), "src")).get(), pad.get());
  });
}

void start_source(const Element& source) {
  without_gil([&] {
    if (gst_element_sync_state_with_parent(source.get())) return;
    // Its error is on the bus. It ends as a bad file does, so that no other source waits for it.
    gst_element_set_locked_state(source.get(), TRUE);
    gst_element_set_state(source.get(), GST_STATE_NULL);
    const Ref output(gst_element_get_static_pad(source.get(), "src"));
    gst_pad_send_event(Ref(gst_pad_get_peer(output.get())).get(), gst_event_new_eos());
  });
}

void add_ended_source(const Element& batcher) {
  without_gil([&] {
    const Ref pad(gst_element_request_pad_simple(batcher.get(), "sink_%u"));
    gst_pad_send_event(pad.get(), gst_event_new_eos());
  });
}

/// Null unless a single element feeds the pad.
Element source_of(GstPad* pad) {
  const Ref peer(gst_pad_get_peer(pad));
  const Element feeder(peer ? gst_pad_get_parent_element(peer.get()) : nullptr);
  return feeder && feeder->numsinkpads == 0 ? feeder : Element();
}

void unlink_source(const Element& batcher, int id) {
  without_gil([&] {
    const Ref pad(gst_element_get_static_pad(batcher.get(), pad_name(id).c_str()));
    require(bool(pad), "there is no source ", id);
    const Element source = source_of(pad.get());
    require(bool(source), "source ", id,
            " is a chain of elements, and only a single one such as cudaurisrc can be removed");
    // The pad goes first, which wakes a source that is waiting in it.
    gst_element_release_request_pad(batcher.get(), pad.get());
    gst_element_set_state(source.get(), GST_STATE_NULL);
    gst_bin_remove(bin_of(batcher), source.get());
  });
}

Object list_sources(const Element& batcher) {
  std::vector<std::pair<int, std::string>> sources;
  const auto add = [](GstElement*, GstPad* pad, gpointer list) noexcept -> gboolean {
    const Element source = source_of(pad);
    static_cast<decltype(sources)*>(list)->emplace_back(
        std::atoi(GST_OBJECT_NAME(pad) + std::strlen("sink_")),
        source ? GST_OBJECT_NAME(source.get()) : "");
    return TRUE;
  };
  gst_element_foreach_sink_pad(batcher.get(), add, &sources);
  Object list = build("[]");
  for (const auto& source : sources) append(list, build("is", source.first, source.second.c_str()));
  return list;
}

}  // namespace

PyMethodDef source_methods[] = {
    method<make_source>("make_source"),
    method<link_source>("link_source"),
    method<start_source>("start_source"),
    method<add_ended_source>("add_ended_source"),
    method<unlink_source>("unlink_source"),
    method<list_sources>("list_sources"),
    {},
};

}  // namespace cudatensor::python
