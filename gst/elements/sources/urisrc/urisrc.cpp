// A thread of the element's own makes each connection, watches it, and takes it down. For a camera
// it also does the decoding.
#include <thread>

#include "gst/core/text.hpp"
#include "gst/elements/base/events.hpp"
#include "gst/elements/plugin.hpp"
#include "gst/elements/sources/urisrc/camera_player.hpp"
#include "gst/elements/sources/urisrc/connection.hpp"
#include "gst/elements/sources/urisrc/descriptors.hpp"
#include "gst/elements/sources/urisrc/outlet.hpp"
#include "tensor/error.hpp"

namespace cudatensor::gst {
namespace {

class UriSource final : public Element, public Configured<UriSourceSettings> {
 public:
  static constexpr Description kDescription{
      "cudaurisrc", "GstCudaUriSrc", "File and camera source", "Source/Video",
      "Reads a file, picture or camera, decodes it on the GPU where that works, and reconnects to "
      "a camera for as long as it takes"};

  static void init_class(GstElementClass* klass) {
    add_pad_template(klass, "src", GST_PAD_SRC, Ref(gst_caps_from_string("video/x-raw(ANY)")));
    g_signal_new("source-setup", G_TYPE_FROM_CLASS(klass), G_SIGNAL_RUN_LAST, 0, nullptr, nullptr,
                 nullptr, G_TYPE_NONE, 1, GST_TYPE_ELEMENT);
    klass->send_event = [](GstElement* element, GstEvent* event) -> gboolean {
      UriSource& source = ElementType<UriSource>::of(element);
      return source.attempt([&] { return source.receive(Ref(event)); });
    };
  }

  explicit UriSource(const Self& self)
      : Element(self), pad_(make_pad("src")), outlet_(*this, pad_, watch_, backlog_) {
    GST_OBJECT_FLAG_SET(element(), GST_ELEMENT_FLAG_SOURCE);
    gst_element_add_pad(element(), pad_);
  }

  GstStateChangeReturn change_state(GstStateChange change, GstElementClass* parent) {
    // Before the pad closes, which the decoder would take for a failure.
    if (change == GST_STATE_CHANGE_PAUSED_TO_READY) watch_.ask(Wish::stop);
    const GstStateChangeReturn result = Element::change_state(change, parent);
    const GstState next = GST_STATE_TRANSITION_NEXT(change);
    if (result == GST_STATE_CHANGE_FAILURE || next < GST_STATE_PAUSED) return result;
    // A file is read from PAUSED on, and a camera only while playing.
    const bool waits = address_ && address_->is_camera() && next == GST_STATE_PAUSED;
    watch_.ask(waits ? Wish::pause : Wish::play);
    return waits ? GST_STATE_CHANGE_NO_PREROLL : result;
  }

  void start() override {
    given_ = settings();
    reported_ = Status::unknown;
    identity_ = query_identity(pad_);
    watch_.reset(Wish::pause);
    try {
      prepare();
    } catch (const InvalidArgument& error) {
      // A start that fails would take the batch's other sources with it.
      if (!identity_) throw;
      address_.reset();
      const Failure failure{error.what(), GST_STREAM_ERROR, GST_STREAM_ERROR_FORMAT};
      thread_ = std::jthread([this, failure] { guard([&] { give_up(failure); }); });
      return;
    }
    thread_ = std::jthread([this] { guard([&] { run(); }); });
  }

  void stop() override {
    watch_.ask(Wish::stop);
    if (thread_.joinable()) thread_.join();
    descriptors_.reset();
  }

 private:
  using Wish = Watch::Wish;
  enum class Status { unknown, connected, disconnected, refused };

  bool receive(Ref<GstEvent> event) {
    if (GST_EVENT_TYPE(event.get()) == GST_EVENT_EOS) {
      watch_.ask(Wish::end);
      return true;
    }
    const auto send = GST_EVENT_IS_UPSTREAM(event.get()) ? gst_pad_send_event : gst_pad_push_event;
    return send(pad_, event.release());
  }

  void prepare() {
    address_ = std::make_unique<Address>(given_->uri, given_->live);
    require(!address_->is_camera() || !given_->is_on(), address_->name,
            " is a camera, and only a file can be sampled; for fewer frames, set max-rate on a "
            "cudabatch");
    descriptors_.emplace(descriptors_for(*address_, *given_), address_->name);
    // No retry would mend a URI that nothing reads. A pipe must be opened only once.
    if (address_->path().empty()) make_source(*address_, *given_);
    outlet_.set_stream(*address_, latency());
  }

  GstClockTime latency() const { return address_->is_rtsp() ? given_->latency * GST_MSECOND : 0; }

  // The thread.

  void give_up(const Failure& failure) {
    if (watch_.next_wish() == Wish::stop) return;
    const SharedText& name = identity_->name;
    post(element(), GST_MESSAGE_ERROR, name ? *name : concat("source ", identity_->source), failure,
         identity_->source);
    outlet_.end();
  }

  void run() {
    CameraPlayer player(*this, pad_, watch_, backlog_);
    Wish wish{};
    while ((wish = watch_.next_wish()) == Wish::play) {
      std::optional<Failure> failure = connect(player, Decoding::prefer_gpu);
      if (failure && failure->blames_gpu) failure = connect(player, Decoding::cpu_only);
      if (failure) watch_.sleep(Watch::duration_of(given_->reconnect_interval));
    }
    if (wish == Wish::end) outlet_.end();
  }

  // Lasts as long as the connection does.
  std::optional<Failure> connect(CameraPlayer& player, Decoding decoding) {
    GST_CAT_DEBUG_OBJECT(category(), element(), "opening %s", printable(address_->name).c_str());
    const bool may_stall = given_->stall_timeout > 0;
    watch_.begin_connection(
        Watch::duration_of(may_stall ? given_->stall_timeout : GST_CLOCK_TIME_NONE),
        Watch::duration_of(latency()));
    if (!address_->is_camera()) watch_.allow_for_start();  // It gets no second try.
    const Ref<GstElement> source = make_source(*address_, *given_);
    g_signal_emit_by_name(element(), "source-setup", source.get());
    Connection connection(*this, *address_, watch_, outlet_, backlog_, decoding);
    connection.play(source, *given_);

    if (address_->is_camera()) {
      player.play(decoding, [&] {
        descriptors_->set_open(true);
        outlet_.update_latency();
        announce(Status::connected);
      });
    } else {
      descriptors_->set_open(watch_.wait_for_first_frame());
    }
    std::optional<Failure> failure = watch_.wait_for_end();
    descriptors_->set_open(false);
    if (failure) report(*failure);
    return failure;
  }

  void report(const Failure& failure) {
    GST_CAT_INFO_OBJECT(category(), element(), "%s: %s", printable(address_->name).c_str(),
                        failure.reason.c_str());
    if (failure.blames_gpu) {
      post(element(), GST_MESSAGE_WARNING, address_->name + " is left to a decoder on the CPU",
           failure);
    } else if (!address_->is_camera()) {
      post(element(), GST_MESSAGE_ERROR, address_->name, failure,
           identity_ ? std::optional(identity_->source) : std::nullopt);
      watch_.ask(Wish::end);
    } else if (!failure.is_refusal()) {
      announce(Status::disconnected, failure.reason);
    } else if (announce(Status::refused, failure.reason)) {
      post(element(), GST_MESSAGE_WARNING, address_->name, failure);
    }
  }

  // Only a change is an event, however many tries it takes. Returns whether this was one.
  bool announce(Status status, const std::string& reason = "") {
    if (std::exchange(reported_, status) == status) return false;
    // A source that is being taken out of its batch keeps the identity that it had there.
    if (const auto now = query_identity(pad_)) identity_ = now;
    const SourceIdentity own = identity_.value_or(SourceIdentity{});
    post_event(element(), {.event = status == Status::connected ? "connected" : "disconnected",
                           .source = own.source,
                           .name = own.name ? own.name : share_text(address_->name),
                           .reason = reason});
    return true;
  }

  GstPad* const pad_;
  Watch watch_;
  Backlog backlog_{watch_};
  Outlet outlet_;

  // Set before the thread starts.
  std::shared_ptr<const UriSourceSettings> given_;
  std::unique_ptr<const Address> address_;
  Status reported_ = Status::unknown;
  std::optional<SourceIdentity> identity_;  // None unless it feeds a cudabatch.
  std::optional<DescriptorClaim> descriptors_;
  std::jthread thread_;
};

}  // namespace

bool register_urisrc(GstPlugin* plugin) { return ElementType<UriSource>::register_in(plugin); }

}  // namespace cudatensor::gst
