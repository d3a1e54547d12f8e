#include <gst/base/gstbasesink.h>

#include <algorithm>

#include "gst/core/caps.hpp"
#include "gst/core/text.hpp"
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
              "every result for JSON, else the payload)");
    table.add("events", &SinkSettings::events,
              "Write the events of the whole pipeline as JSON lines, each as it happens",
              events_type());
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
      return sink.guard([&] { sink.render(buffer); });
    };
    sink_class->event = [](GstBaseSink* base, GstEvent* event) -> gboolean {
      Sink& sink = ElementType<Sink>::of(base);
      return sink.attempt([&] { return sink.handle(Ref(event)); });
    };
  }

  explicit Sink(const Self& self) : Element(self), input_(pad()) {
    gst_base_sink_set_sync(GST_BASE_SINK(element()), FALSE);
    gst_base_sink_set_last_sample_enabled(GST_BASE_SINK(element()), FALSE);
  }

  void start() override {
    const auto given = settings();
    std::vector<std::string> tensors = split_list(given->tensors);
    require(std::count(tensors.begin(), tensors.end(), "") == 0, "tensors is \"", given->tensors,
            "\", in which a name is empty");
    input_ = InputStream(pad());
    writer_ = Writer::open(given->location,
                           given->append ? OutputFile::Mode::append : OutputFile::Mode::replace,
                           std::move(tensors), given->events != Events::none);
    writes_slots_ = given->events != Events::only;
    if (given->events != Events::none) listen();
    GST_CAT_INFO_OBJECT(category(), element(), "writing to %s", printable(given->location).c_str());
  }

  void stop() override {
    listener_.reset();
    if (const auto writer = std::move(writer_)) writer->finish();
  }

 private:
  GstPad* pad() const { return GST_BASE_SINK_PAD(element()); }

  void listen() {
    listener_.emplace(element(), [this, writer = writer_](const GstStructure* event) {
      guard([&] { writer->write_event(event); });
    });
  }

  void render(GstBuffer* buffer) {
    if (!writes_slots_ || is_gap(buffer)) return;
    const TraceRange range("cudatensorsink");
    writer_->write(input_.receive(Ref<GstBuffer>::share(buffer)));
  }

  bool handle(Ref<GstEvent> event) {
    if (GST_EVENT_IS_SERIALIZED(event.get())) input_.follow(event.get());
    if (GST_EVENT_TYPE(event.get()) == GST_EVENT_EOS) writer_->finish();
    auto* base_class = static_cast<GstBaseSinkClass*>(g_type_class_peek(parent_type()));
    return base_class->event(GST_BASE_SINK(element()), event.release());
  }

  InputStream input_;
  std::shared_ptr<Writer> writer_;
  std::optional<EventListener> listener_;
  bool writes_slots_ = true;
};

}  // namespace

bool register_sink(GstPlugin* plugin) { return ElementType<Sink>::register_in(plugin); }

}  // namespace cudatensor::gst
