#include "gst/elements/sources/urisrc/connection.hpp"

#include <gst/video/video.h>

#include <cstring>

#include "gst/core/text.hpp"
#include "gst/core/upstream_cuda.hpp"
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

}  // namespace

template <class Work>
void Connection::guard(const Work& work) noexcept {
  try {
    work();
  } catch (const std::exception& error) {
    watch_.fail({error.what(), GST_STREAM_ERROR, GST_STREAM_ERROR_DECODE, is_trying_gpu()});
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

Connection::Connection(const Element& owner, const Address& address, Watch& watch, GstPad* inlet,
                       Decoding decoding)
    : owner_(owner), address_(address), watch_(watch), inlet_(inlet), decoding_(decoding) {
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
  on_pad_added<&Connection::link_decoder>(parser_.get());
  // parsebin gives no pad to a stream that nothing decodes.
  const auto note_unknown = +[](GstElement*, GstPad*, GstCaps* caps, Connection* self) {
    if (is_video(caps))
      self->undecodable_ = g_intern_string(gst_structure_get_name(gst_caps_get_structure(caps, 0)));
  };
  g_signal_connect(parser_.get(), "unknown-type", G_CALLBACK(note_unknown), this);
}

Connection::~Connection() {
  {
    const std::lock_guard lock(linking_);
    is_closing_ = true;
  }
  if (bytes_) bytes_->interrupt();
  gst_element_set_state(bin_.get(), GST_STATE_NULL);
  player_.reset();
  bytes_.reset();
  gst_element_set_bus(bin_.get(), nullptr);
  gst_pad_set_active(inlet_, FALSE);
  if (const Ref peer{gst_pad_get_peer(inlet_)}) gst_pad_unlink(peer.get(), inlet_);
}

void Connection::play(const Ref<GstElement>& source, const Sampling& sampling) {
  gst_bin_add(GST_BIN(bin_.get()), source.get());
  if (!address_.is_camera()) return play_file(source, sampling);
  add_parser();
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
  const Ref<GstPad> sink = pad_of(parser_, "sink");
  if (gst_pad_is_linked(sink.get())) return;
  link(pad, sink.get());
  const auto note_data = [](GstPad*, GstPadProbeInfo*, gpointer watch) {
    static_cast<Watch*>(watch)->note_data();
    return GST_PAD_PROBE_OK;
  };
  gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_DATA_DOWNSTREAM, note_data, &watch_, nullptr);
}

// The first video stream is decoded, and the others stay unlinked.
void Connection::link_decoder(GstPad* pad) {
  Ref caps(gst_pad_get_current_caps(pad));
  if (!caps) caps = Ref(gst_pad_query_caps(pad, nullptr));
  if (gst_pad_is_linked(inlet_)) return;
  if (!is_video(caps.get())) return require_video_beside(pad);

  watch_.allow_for_start();
  const DecoderChain decoder = make_decoder(caps.get(), decoding_, downstream_device());
  is_on_gpu_ = decoder.is_on_gpu;
  // From the end, so that a decoder that starts finds downstream's CUDA context.
  auto next = Ref<GstPad>::share(inlet_);
  for (auto element = decoder.chain.rbegin(); element != decoder.chain.rend(); ++element) {
    const char* name = GST_OBJECT_NAME(element->get());
    GST_CAT_INFO_OBJECT(owner_.category(), owner_.element(), "decoding with %s", name);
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

std::optional<guint> Connection::downstream_device() const {
  const Ref query(gst_query_new_context(kCudaContextType));
  GstContext* context = nullptr;
  if (gst_pad_query(inlet_, query.get())) gst_query_parse_context(query.get(), &context);
  guint device = 0;
  const bool is_known =
      context != nullptr &&
      gst_structure_get_uint(gst_context_get_structure(context), "cuda-device-id", &device);
  return is_known ? std::optional(device) : std::nullopt;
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
    case GST_MESSAGE_NEED_CONTEXT: supply_context(message); break;
    case GST_MESSAGE_HAVE_CONTEXT: {
      GstContext* context = nullptr;
      gst_message_parse_have_context(message, &context);
      if (Ref shared(context); gst_context_has_context_type(context, kCudaContextType)) {
        gst_element_post_message(
            element, gst_message_new_have_context(GST_OBJECT(element), shared.release()));
      }
      break;
    }
    default: break;
  }
}

// Only CUDA's is shared: with one HTTP session, cameras would wait for one another.
void Connection::supply_context(GstMessage* request) const {
  const char* type = nullptr;
  gst_message_parse_context_type(request, &type);
  if (g_strcmp0(type, kCudaContextType) != 0) return;
  GstElement* element = owner_.element();
  if (!Ref(gst_element_get_context(element, type)))
    gst_element_post_message(element, gst_message_new_need_context(GST_OBJECT(element), type));
  if (const Ref context{gst_element_get_context(element, type)})
    gst_element_set_context(GST_ELEMENT(GST_MESSAGE_SRC(request)), context.get());
}

Failure Connection::failure_of(GstMessage* message) const {
  g_autoptr(GError) error = nullptr;
  g_autofree gchar* debug = nullptr;
  const bool is_error = GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR;
  (is_error ? gst_message_parse_error : gst_message_parse_warning)(message, &error, &debug);

  // The first line of the debug text is only a place in the source code.
  const char* detail = debug != nullptr ? std::strchr(debug, '\n') : nullptr;
  const bool is_of_source =
      error->domain == GST_RESOURCE_ERROR && !GST_IS_VIDEO_DECODER(GST_MESSAGE_SRC(message));
  Failure failure{address_.censor(concat(error->message, detail != nullptr ? detail : "")),
                  error->domain, error->code, is_trying_gpu() && !is_of_source};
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
