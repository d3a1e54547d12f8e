#include <gst/base/gstbasesink.h>

#include <algorithm>
#include <atomic>

#include "gst/core/caps.hpp"
#include "gst/core/text.hpp"
#include "gst/core/warnings.hpp"
#include "gst/elements/base/element.hpp"
#include "gst/elements/base/event_listener.hpp"
#include "gst/elements/output/sink/writers.hpp"
#include "gst/elements/plugin.hpp"
#include "tensor/trace.hpp"

namespace cudatensor::gst {
namespace {

enum class Events { none, only, also };

GType events_type() {
  static const GType type = enum_type<Events>("GstCudaTensorSinkEvents",
                                              {{Events::none, "none", "Slots, and no events"},
                                               {Events::only, "only", "Events instead of slots"},
                                               {Events::also, "also", "Events beside the slots"}});
  return type;
}

struct SinkSettings {
  std::string location = "-";
  bool append = false;
  std::string tensors;
  Events events = Events::none;

  static void describe(PropertyTable<SinkSettings>& table) {
    table.fixed_while_running();
    table.add(
        "location", &SinkSettings::location,
        "The file: one tensor if it ends in .npy, a contact sheet if in .png, else JSON Lines "
        "(-: standard output)");
    table.add("append", &SinkSettings::append, "Add to the file instead of replacing it");
    table.add("tensors", &SinkSettings::tensors,
              "The tensors to write, separated by commas; \"objects\" is their list (default: "
              "every result for JSON; for .npy a model's first output, else the payload)");
    table.add("events", &SinkSettings::events,
              "Write the events of the whole pipeline as JSON lines, each as it happens",
              events_type());
  }

  Writer::Request request() const {
    return {location, append ? OutputFile::Mode::append : OutputFile::Mode::replace,
            split_list(tensors), events != Events::none};
  }

  void check() const {
    const Writer::Request wanted = request();
    require(std::ranges::count(wanted.tensors, "") == 0, "tensors is \"", tensors,
            "\", in which a name is empty");
    wanted.check();
  }
};

class Sink final : public Element, public Configured<SinkSettings> {
 public:
  static constexpr Description kDescription{
      "cudatensorsink", "GstCudaTensorSink", "Tensor sink", "Sink/File",
      "Writes each slot's results and the pipeline's events as JSON Lines, a tensor as a .npy "
      "file, or a contact sheet of what the model sees"};

  using Parent = GstBaseSink;
  using ParentClass = GstBaseSinkClass;
  static GType parent_type() { return GST_TYPE_BASE_SINK; }

  static void init_class(GstElementClass* klass) {
    add_pad_template(klass, "sink", GST_PAD_SINK, any_stream_caps());
    GstBaseSinkClass* sink_class = GST_BASE_SINK_CLASS(klass);
    sink_class->render = [](GstBaseSink* base, GstBuffer* buffer) {
      Sink& sink = ElementType<Sink>::of(base);
      return sink.guard([&] { return sink.render(buffer); });
    };
    sink_class->event = [](GstBaseSink* base, GstEvent* event) -> gboolean {
      Sink& sink = ElementType<Sink>::of(base);
      return sink.attempt([&] { return sink.handle(Ref(event)); });
    };
    sink_class->wait_event = [](GstBaseSink* base, GstEvent* event) {
      const GstFlowReturn flow = base_class()->wait_event(base, event);
      if (flow != GST_FLOW_OK || GST_EVENT_TYPE(event) != GST_EVENT_EOS) return flow;
      Sink& sink = ElementType<Sink>::of(base);
      return sink.guard([&] { return sink.end_stream(); });
    };
    sink_class->unlock = [](GstBaseSink* base) -> gboolean {
      ElementType<Sink>::of(base).is_unlocked_ = true;
      return TRUE;
    };
    sink_class->unlock_stop = [](GstBaseSink* base) -> gboolean {
      ElementType<Sink>::of(base).is_unlocked_ = false;
      return TRUE;
    };
  }

  explicit Sink(const Self& self) : Element(self), input_(pad()) {
    gst_base_sink_set_sync(GST_BASE_SINK(element()), FALSE);
    gst_base_sink_set_last_sample_enabled(GST_BASE_SINK(element()), FALSE);
  }

  void start() override {
    const auto given = settings();
    input_ = InputStream(pad());
    is_unlocked_ = false;
    is_stream_sound_ = false;
    writer_ = Writer::open(given->request(), [this] { return is_unlocked_ || is_stopping(); });
    writes_slots_ = given->events != Events::only;
    if (given->events != Events::none) listen();
    GST_CAT_INFO_OBJECT(category(), element(), "writing to %s", printable(given->location).c_str());
  }

  void stop() override {
    listener_.reset();
    is_unlocked_ = true;
    const auto writer = std::move(writer_);
    if (!writer) return;
    writer->finish();
    Pipe* pipe = writer->pipe();
    if (pipe == nullptr || pipe->flush() || pipe->unsent_bytes() == 0) return;
    warn(element(), concat("nothing was reading ", pipe->name(), " when the pipeline stopped, so ",
                           pipe->unsent_bytes(), " bytes of output are lost"));
  }

 private:
  static GstBaseSinkClass* base_class() {
    return static_cast<GstBaseSinkClass*>(g_type_class_peek(parent_type()));
  }

  GstPad* pad() const { return GST_BASE_SINK_PAD(element()); }

  // Events are written on their senders' threads, which a stop may wait for before it gets here.
  bool is_stopping() const {
    const Ref<GstObject> pipeline = pipeline_of(element());
    GST_OBJECT_LOCK(pipeline.get());
    const GstState target = GST_STATE_TARGET(pipeline.get());
    GST_OBJECT_UNLOCK(pipeline.get());
    return target <= GST_STATE_READY;
  }

  void listen() {
    listener_.emplace(element(), [this, writer = writer_](GstElement*, const GstStructure* event) {
      guard([&] { writer->write_event(event); });
    });
  }

  GstFlowReturn render(GstBuffer* buffer) {
    is_stream_sound_ = false;
    if (!writes_slots_) {
      writer_->write_nothing();
    } else if (!is_gap(buffer)) {
      const TraceRange range("cudatensorsink");
      writer_->write(input_.receive(Ref<GstBuffer>::share(buffer)));
    }
    is_stream_sound_ = true;
    return wait_for_reader();
  }

  bool handle(Ref<GstEvent> event) {
    if (GST_EVENT_IS_SERIALIZED(event.get())) input_.follow(event.get());
    if (GST_EVENT_TYPE(event.get()) == GST_EVENT_GAP) is_stream_sound_ = true;
    return base_class()->event(GST_BASE_SINK(element()), event.release());
  }

  GstFlowReturn end_stream() {
    if (is_stream_sound_) writer_->write_nothing();
    writer_->finish();
    if (writer_->keeps_earlier()) {
      warn(element(),
           concat("there was nothing to write, so ", settings()->location, " stays as it was"));
    }
    return wait_for_reader();
  }

  // A pause interrupts the wait, which goes on when the pipeline plays again.
  GstFlowReturn wait_for_reader() {
    Pipe* pipe = writer_->pipe();
    GstFlowReturn flow = GST_FLOW_OK;
    while (pipe != nullptr && flow == GST_FLOW_OK && !pipe->flush())
      flow = gst_base_sink_wait_preroll(GST_BASE_SINK(element()));
    return flow;
  }

  InputStream input_;
  std::shared_ptr<Writer> writer_;
  std::optional<EventListener> listener_;
  bool writes_slots_ = true;
  bool is_stream_sound_ = false;  // A buffer or a gap has come, and the latest did not fail.
  std::atomic<bool> is_unlocked_ = false;
};

}  // namespace

bool register_sink(GstPlugin* plugin) { return ElementType<Sink>::register_in(plugin); }

}  // namespace cudatensor::gst
