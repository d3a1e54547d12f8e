#include "gst/elements/sources/urisrc/connection.hpp"

#include <cstring>

#include "gst/core/text.hpp"
#include "gst/elements/sources/urisrc/jitter_buffers.hpp"
#include "tensor/error.hpp"

namespace cudatensor::gst {
namespace {

Ref<GstPad> pad_of(const Ref<GstElement>& element, const char* name) {
  return Ref(gst_element_get_static_pad(element.get(), name));
}

// What does not fit shows later, as an error that says more.
void link(GstPad* from, GstPad* to) {
  require(gst_pad_link_full(from, to, GST_PAD_LINK_CHECK_NOTHING) == GST_PAD_LINK_OK,
          "cannot link ", GST_OBJECT_NAME(from), " to ", GST_OBJECT_NAME(to));
}

bool is_video(const GstCaps* caps) {
  if (gst_caps_get_size(caps) == 0) return false;
  const std::string_view media = gst_structure_get_name(gst_caps_get_structure(caps, 0));
  return media.starts_with("video/") || media.starts_with("image/");
}

// rtspsrc would only say that it cannot connect. An application's own handler comes first.
void explain_distrust(GstElement* source, Watch& watch) {
  const auto refuse = +[](GstElement*, gpointer, gpointer, guint, Watch* own) -> gboolean {
    own->fail(
        {"its TLS certificate is unknown, expired or for another address; tls-ca-file names those "
         "to trust"});
    return FALSE;
  };
  g_signal_connect_after(source, "accept-certificate", G_CALLBACK(refuse), &watch);
}

}  // namespace

template <class Work>
void Connection::guard(const Work& work) noexcept {
  try {
    work();
  } catch (const std::exception& error) {
    watch_.fail({error.what(), GST_STREAM_ERROR, GST_STREAM_ERROR_DECODE});
  }
}

template <void (Connection::*Handle)(GstPad*)>
void Connection::on_pad_added(GstElement* element) {
  const auto added = +[](GstElement*, GstPad* pad, Connection* self) {
    const std::lock_guard lock(self->linking_);
    if (!self->is_closing_) self->guard([&] { (self->*Handle)(pad); });
  };
  g_signal_connect(element, "pad-added", G_CALLBACK(added), this);
}

Connection::Connection(const Element& owner, const Address& address, Watch& watch, Outlet& outlet,
                       Backlog& backlog, Decoding decoding)
    : owner_(owner),
      address_(address),
      watch_(watch),
      outlet_(outlet),
      backlog_(backlog),
      decoding_(decoding) {
  const auto receive = [](GstBus*, GstMessage* message, gpointer data) {
    auto* self = static_cast<Connection*>(data);
    self->guard([&] { self->handle(Ref(message).get()); });
    return GST_BUS_DROP;
  };
  // Nobody waits on this bus, which saves it two file descriptors.
  const Ref bus =
      take_floating(GST_BUS(g_object_new(GST_TYPE_BUS, "enable-async", FALSE, nullptr)));
  gst_bus_set_sync_handler(bus.get(), receive, this, nullptr);
  gst_element_set_bus(bin_.get(), bus.get());

  // With a base time of its own, its frames would be late for good.
  gst_element_set_clock(bin_.get(), Ref(gst_element_get_clock(owner.element())).get());
  gst_element_set_base_time(bin_.get(), gst_element_get_base_time(owner.element()));

  gst_pad_set_active(inlet_, TRUE);
}

void Connection::add_parser() {
  parser_ = make_element("parsebin");
  gst_bin_add(GST_BIN(bin_.get()), parser_.get());
  on_pad_added<&Connection::link_stream>(parser_.get());
  // parsebin gives no pad to a stream that nothing decodes.
  const auto note_unknown = +[](GstElement*, GstPad*, GstCaps* caps, Connection* self) {
    if (is_video(caps))
      self->undecodable_ = g_intern_string(gst_structure_get_name(gst_caps_get_structure(caps, 0)));
  };
  g_signal_connect(parser_.get(), "unknown-type", G_CALLBACK(note_unknown), this);
  const auto note_container = +[](GstBin*, GstElement* added, Connection* self) {
    GstElementFactory* factory = gst_element_get_factory(added);
    if (factory != nullptr &&
        gst_element_factory_list_is_type(factory, GST_ELEMENT_FACTORY_TYPE_DEMUXER) &&
        !g_str_equal(GST_OBJECT_NAME(factory), "multipartdemux"))
      self->intake_->note_container(g_str_has_prefix(GST_OBJECT_NAME(factory), "hls"));
  };
  g_signal_connect(parser_.get(), "element-added", G_CALLBACK(note_container), this);
}

Connection::~Connection() {
  {
    const std::lock_guard lock(linking_);
    is_closing_ = true;
  }
  if (bytes_) bytes_->interrupt();
  backlog_.close();
  flush_jitter_buffers(bin_.get());
  gst_element_set_state(bin_.get(), GST_STATE_NULL);
  player_.reset();
  bytes_.reset();
  gst_element_set_bus(bin_.get(), nullptr);
  gst_pad_set_active(inlet_, FALSE);
  if (const Ref peer{gst_pad_get_peer(inlet_)}) gst_pad_unlink(peer.get(), inlet_);
  outlet_.set_intake(nullptr);
}

void Connection::play(const Ref<GstElement>& source, const UriSourceSettings& settings) {
  gst_bin_add(GST_BIN(bin_.get()), source.get());
  if (!address_.is_camera()) return play_file(source, settings);
  outlet_.set_intake(&intake_.emplace(outlet_.pad(), address_, backlog_));
  if (address_.is_rtsp()) explain_distrust(source.get(), watch_);
  drain_jitter_buffers_at_end(bin_.get());
  add_parser();
  first_ = parser_;
  if (!settings.caps.empty() && !address_.is_rtsp() && !address_.is_http()) {
    first_ = make_filter(Ref(gst_caps_from_string(settings.caps.c_str())));
    gst_bin_add(GST_BIN(bin_.get()), first_.get());
    link(pad_of(first_, "src").get(), pad_of(parser_, "sink").get());
  }
  if (const Ref<GstPad> pad = pad_of(source, "src")) {
    link_source(pad.get());
  } else {
    on_pad_added<&Connection::link_source>(source.get());
  }
  if (gst_element_set_state(bin_.get(), GST_STATE_PLAYING) == GST_STATE_CHANGE_FAILURE)
    watch_.fail({"its source does not start"});
}

void Connection::play_file(const Ref<GstElement>& source, const Sampling& sampling) {
  if (!bytes_.emplace(source.get(), watch_).start(bin_.get()))
    return watch_.fail({"its source does not start"});
  player_.emplace(owner_, address_, *bytes_, watch_, inlet_, decoding_, sampling);
}

void Connection::link_source(GstPad* pad) {
  const Ref<GstPad> sink = pad_of(first_, "sink");
  if (gst_pad_is_linked(sink.get())) return;
  link(pad, sink.get());
  const auto note_data = [](GstPad*, GstPadProbeInfo*, gpointer watch) {
    static_cast<Watch*>(watch)->note_data();
    return GST_PAD_PROBE_OK;
  };
  gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_DATA_DOWNSTREAM, note_data, &watch_, nullptr);
}

// The first video stream is taken, and the others stay unlinked.
void Connection::link_stream(GstPad* pad) {
  Ref caps(gst_pad_get_current_caps(pad));
  if (!caps) caps = Ref(gst_pad_query_caps(pad, nullptr));
  if (gst_pad_is_linked(inlet_)) return;
  if (!is_video(caps.get())) return require_video_beside(pad);

  watch_.allow_for_start();
  const std::vector<Ref<GstElement>> chain = make_converters(caps.get());
  auto next = Ref<GstPad>::share(inlet_);
  for (auto element = chain.rbegin(); element != chain.rend(); ++element) {
    const char* name = GST_OBJECT_NAME(element->get());
    GST_CAT_INFO_OBJECT(owner_.category(), owner_.element(), "using %s", name);
    gst_bin_add(GST_BIN(bin_.get()), element->get());
    link(pad_of(*element, "src").get(), next.get());
    require(gst_element_set_state(element->get(), GST_STATE_PLAYING) != GST_STATE_CHANGE_FAILURE,
            name, " does not start");
    next = pad_of(*element, "sink");
  }
  link(pad, next.get());
}

// parsebin adds all its pads before data leaves any, and never says that there are no more.
void Connection::require_video_beside(GstPad* other) {
  const auto check = [](GstPad*, GstPadProbeInfo* info, gpointer data) {
    if (GST_IS_EVENT(info->data) && GST_EVENT_TYPE(info->data) != GST_EVENT_EOS)
      return GST_PAD_PROBE_OK;
    auto* self = static_cast<Connection*>(data);
    self->guard([&] { require(gst_pad_is_linked(self->inlet_), self->why_no_video()); });
    return GST_PAD_PROBE_REMOVE;
  };
  gst_pad_add_probe(other, GST_PAD_PROBE_TYPE_DATA_DOWNSTREAM, check, this, nullptr);
}

std::string Connection::why_no_video() const {
  const char* media = undecodable_;
  return media != nullptr ? no_decoder_for(media) : "it holds no video";
}

void Connection::handle(GstMessage* message) {
  GstElement* element = owner_.element();
  switch (GST_MESSAGE_TYPE(message)) {
    case GST_MESSAGE_ERROR: watch_.fail(failure_of(message)); break;
    case GST_MESSAGE_WARNING:
      GST_CAT_WARNING_OBJECT(owner_.category(), element, "%s", failure_of(message).reason.c_str());
      break;
    default: break;
  }
}

Failure Connection::failure_of(GstMessage* message) const {
  g_autoptr(GError) error = nullptr;
  g_autofree gchar* debug = nullptr;
  const bool is_error = GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR;
  (is_error ? gst_message_parse_error : gst_message_parse_warning)(message, &error, &debug);

  // The first line of the debug text is only a place in the source code.
  const char* detail = debug != nullptr ? std::strchr(debug, '\n') : nullptr;
  Failure failure{address_.censor(concat(error->message, detail != nullptr ? detail : "")),
                  error->domain, error->code};
  if (failure.is_refusal() && address_.is_camera())
    failure.reason = "not authorized: the user name or password is wrong or missing";
  return failure;
}

void post(GstElement* element, GstMessageType type, const std::string& name, const Failure& failure,
          std::optional<int> source) {
  gst_element_message_full_with_details(element, type, failure.domain, failure.code,
                                        g_strdup(printable(name + ": " + failure.reason).c_str()),
                                        nullptr, __FILE__, GST_FUNCTION, __LINE__,
                                        source ? details_of_source(*source) : nullptr);
}

}  // namespace cudatensor::gst
