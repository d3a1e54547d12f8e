#include <cmath>
#include <map>

#include "gst/core/caps.hpp"
#include "gst/elements/analyze/gate/state.hpp"
#include "gst/elements/base/events.hpp"
#include "gst/elements/base/filter.hpp"
#include "gst/elements/plugin.hpp"

namespace cudatensor::gst {
namespace {

struct GateSettings {
  std::string tensor;
  int index = 0;
  double min = -HUGE_VAL;
  double max = HUGE_VAL;
  uint64_t hold = 0;
  uint64_t release = 0;
  bool drop = false;

  static void describe(PropertyTable<GateSettings>& table) {
    table.add("tensor", &GateSettings::tensor,
              "The tensor to watch, such as stats.mean (default: \"image\" if it is attached, else "
              "the payload)");
    table.add("index", &GateSettings::index, "The item of each slot's row, counted in C order");
    table.add("min", &GateSettings::min, "The least value that matches");
    table.add("max", &GateSettings::max, "The greatest value that matches");
    table.add("hold", &GateSettings::hold,
              "A source opens after matching for this many nanoseconds of running time");
    table.add("release", &GateSettings::release,
              "A source closes after not matching for this many nanoseconds of running time");
    table.add("drop", &GateSettings::drop, "Turn a buffer with no open source into a GAP");
  }

  void check() const {
    require(index >= 0, "index is ", index, "; it must be 0 or more");
    require(min <= max, "min is ", min, " and max is ", max, ", so nothing can match");
  }

  bool matches(double value) const { return min <= value && value <= max; }
};

bool is_region_of(const Slot& slot, const Slot& frame) {
  return slot.region && slot.source == frame.source && slot.frame == frame.frame;
}

// Calls `use` with each frame's slot and value. Blocks until the tensor is on the host. Of a
// frame's regions, one that matches speaks for all.
template <class Use>
void for_each_frame(const SharedTensor& tensor, const GateSettings& settings, const Use& use) {
  const Shape& shape = tensor.type.shape;
  const int64_t row_size = shape.axes(1, shape.rank()).count();
  require(settings.index < row_size, "index is ", settings.index, ", and a row of ",
          tensor.name.empty() ? "the payload" : tensor.name, ' ', shape, " ends at ", row_size - 1);
  const void* items = tensor.host_view().data();
  const auto value_of = [&](int64_t row) {
    return visit_dtype(tensor.type.dtype, [&](auto item) {
      return static_cast<double>(
          static_cast<const decltype(item)*>(items)[row * row_size + settings.index]);
    });
  };

  for (int64_t row = 0; row < tensor.slot_count();) {
    const Slot slot = tensor.slot(row);
    double value = value_of(row);
    while (++row < tensor.slot_count() && is_region_of(tensor.slot(row), slot)) {
      if (!settings.matches(value) && !std::isnan(value_of(row))) value = value_of(row);
    }
    use(slot, value);
  }
}

class Gate final : public Filter, public Configured<GateSettings> {
 public:
  static constexpr Description kDescription{
      "cudatensorgate", "GstCudaTensorGate", "Tensor gate", "Filter/Analyzer/Video",
      "Posts an event when one of a source's results has stayed within a range, and when it has "
      "left it again; can drop the buffers in between"};

  static void init_class(GstElementClass* klass) {
    add_pad_template(klass, "sink", GST_PAD_SINK, any_stream_caps());
    add_pad_template(klass, "src", GST_PAD_SRC, any_stream_caps());
  }

  using Filter::Filter;

  void start() override {
    settings()->check();
    sources_.clear();
    has_warned_ = false;
    Filter::start();
  }

 private:
  struct Source {
    GateState state;
    std::optional<int64_t> matched_frame;  // The latest one.
    int64_t frame = 0;
  };

  // The decision is the host's, wherever the tensor is.
  ComputeSettings compute_settings() const override { return {.backend = Backend::cpu}; }

  GstFlowReturn process(Input input) override {
    const auto given = settings();
    given->check();
    const bool any_open = observe_all(input, *given);
    if (given->drop && !any_open) return skip(input.buffer());
    return gst_pad_push(source_pad_, std::move(input).pass_on().release());
  }

  // Returns whether any source was open at one of its frames.
  bool observe_all(const Input& input, const Settings& given) {
    Job job(engine(), sink_pad_);
    const SharedTensor tensor = input.tensor(given.tensor, job);
    bool any_open = false;
    for_each_frame(tensor, given, [&](const Slot& slot, double value) {
      Source& source = source_of(slot);
      if (!std::isnan(value)) observe(source, slot, value, given);
      any_open |= source.state.is_open();
    });
    return any_open;
  }

  Source& source_of(const Slot& slot) {
    Source& source = sources_[slot.source];
    if (slot.starts_again_after(source.frame)) source = {};
    source.frame = slot.frame;
    return source;
  }

  void observe(Source& source, const Slot& slot, double value, const Settings& given) {
    // A frame's regions may be spread over several buffers.
    if (given.matches(value)) source.matched_frame = slot.frame;
    const bool matches = source.matched_frame == slot.frame;
    if (!slot.running_time && (given.hold > 0 || given.release > 0)) warn_of_no_time(slot);
    if (!source.state.observe(matches, slot.running_time, given.hold, given.release)) return;

    const char* event = source.state.is_open() ? "opened" : "closed";
    GST_CAT_INFO_OBJECT(category(), element(), "source %d %s at %g", slot.source, event, value);
    post_event(element(), {event, slot.source, slot.name, value});
  }

  void warn_of_no_time(const Slot& slot) {
    if (std::exchange(has_warned_, true)) return;
    GST_ELEMENT_WARNING(element(), STREAM, FORMAT,
                        ("source %d sent a buffer without a running time, which does not count "
                         "towards hold or release",
                         slot.source),
                        (nullptr));
  }

  bool forward(Ref<GstEvent> event) override {
    if (const std::optional<int> left = parse_source_left(event.get())) sources_.erase(*left);
    if (GST_EVENT_TYPE(event.get()) == GST_EVENT_FLUSH_STOP) {
      for (auto& [id, source] : sources_) source.state.restart_timer();
    }
    return Filter::forward(std::move(event));
  }

  // Used on the streaming thread only.
  std::map<int, Source> sources_;
  bool has_warned_ = false;
};

}  // namespace

bool register_gate(GstPlugin* plugin) { return ElementType<Gate>::register_in(plugin); }

}  // namespace cudatensor::gst
