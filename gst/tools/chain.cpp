#include "gst/tools/chain.hpp"

#include "tensor/error.hpp"

namespace cudatensor::gst {
namespace {

Ref<GstElement> make_bin(const std::string& description) {
  g_autoptr(GError) error = nullptr;
  GstElement* bin = gst_parse_bin_from_description_full(description.c_str(), TRUE, nullptr,
                                                        GST_PARSE_FLAG_FATAL_ERRORS, &error);
  if (bin == nullptr) throw Error(concat("a GStreamer plugin is missing: ", error->message));
  return take_floating(bin);
}

// Without a template, a pad would ask the next stream for the caps of the last.
Ref<GstPad> make_pad(GstPadDirection direction) {
  const Ref anything(gst_caps_new_any());
  const Ref pattern(
      take_floating(gst_pad_template_new("end", direction, GST_PAD_ALWAYS, anything.get())));
  return take_floating(gst_pad_new_from_template(pattern.get(), nullptr));
}

Chain& chain_of(GstPad* pad) { return *static_cast<Chain*>(gst_pad_get_element_private(pad)); }

}  // namespace

Chain::Chain(const std::string& description)
    : bin_(make_bin(description)),
      bus_(gst_bus_new()),
      inlet_(make_pad(GST_PAD_SRC)),
      outlet_(make_pad(GST_PAD_SINK)) {
  gst_element_set_bus(bin_.get(), bus_.get());
  gst_pad_set_element_private(outlet_.get(), this);
  gst_pad_set_chain_function(outlet_.get(), [](GstPad* pad, GstObject*, GstBuffer* buffer) {
    chain_of(pad).collect(Ref(buffer));
    return GST_FLOW_OK;
  });
  gst_pad_set_event_function(outlet_.get(),
                             [](GstPad* pad, GstObject*, GstEvent* event) -> gboolean {
                               chain_of(pad).follow(Ref(event));
                               return TRUE;
                             });
  gst_pad_link(inlet_.get(), Ref(gst_element_get_static_pad(bin_.get(), "sink")).get());
  if (const Ref end{gst_element_get_static_pad(bin_.get(), "src")})
    gst_pad_link(end.get(), outlet_.get());
  gst_pad_set_active(inlet_.get(), TRUE);
  gst_pad_set_active(outlet_.get(), TRUE);
}

Chain::~Chain() {
  gst_element_set_state(bin_.get(), GST_STATE_NULL);
  // Its messages refer to the bin, which refers to the bus.
  gst_bus_set_flushing(bus_.get(), TRUE);
}

Ref<GstElement> Chain::element(const char* name) const {
  return Ref(gst_bin_get_by_name(GST_BIN(bin_.get()), name));
}

void Chain::start(GstCaps* caps) {
  for (const GstState state : {GST_STATE_READY, GST_STATE_PLAYING}) {
    if (gst_element_set_state(bin_.get(), state) == GST_STATE_CHANGE_FAILURE)
      fail("an element does not start");
  }
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  gst_pad_push_event(inlet_.get(), gst_event_new_stream_start("pictures"));
  gst_pad_push_event(inlet_.get(), gst_event_new_caps(caps));
  gst_pad_push_event(inlet_.get(), gst_event_new_segment(&segment));
}

std::optional<Chain::Output> Chain::push(Ref<GstBuffer> buffer) {
  const GstFlowReturn flow = gst_pad_push(inlet_.get(), buffer.release());
  if (flow != GST_FLOW_OK && !first_) fail("an element refuses the data");
  return std::exchange(first_, std::nullopt);
}

Chain::Output Chain::convert(GstCaps* caps, Ref<GstBuffer> buffer) {
  start(caps);
  gst_pad_push(inlet_.get(), buffer.release());
  if (!first_) end();
  if (!first_) fail("no picture comes out of it");
  return *first_;
}

void Chain::end() { gst_pad_push_event(inlet_.get(), gst_event_new_eos()); }

std::optional<std::string> Chain::take_warning() {
  const Ref message(gst_bus_pop_filtered(bus_.get(), GST_MESSAGE_WARNING));
  if (!message) return std::nullopt;
  g_autoptr(GError) warning = nullptr;
  gst_message_parse_warning(message.get(), &warning, nullptr);
  return warning->message;
}

void Chain::collect(Ref<GstBuffer> buffer) {
  if (!first_) first_ = {std::move(buffer), caps_};
}

void Chain::follow(const Ref<GstEvent>& event) {
  if (GST_EVENT_TYPE(event.get()) == GST_EVENT_CAPS) {
    GstCaps* caps = nullptr;
    gst_event_parse_caps(event.get(), &caps);
    caps_ = Ref<GstCaps>::share(caps);
  }
}

void Chain::fail(const char* last_resort) {
  const Ref message(gst_bus_pop_filtered(bus_.get(), GST_MESSAGE_ERROR));
  if (!message) throw Error(last_resort);
  g_autoptr(GError) error = nullptr;
  gst_message_parse_error(message.get(), &error, nullptr);
  if (error->domain != GST_STREAM_ERROR) throw Error(error->message);
  throw InvalidArgument(error->message);
}

}  // namespace cudatensor::gst
