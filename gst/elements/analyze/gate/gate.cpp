#include <cmath>

#include "gst/elements/analyze/gate/state.hpp"
#include "gst/elements/base/events.hpp"
#include "gst/elements/base/filter.hpp"
#include "gst/elements/base/operand.hpp"
#include "gst/elements/base/per_source.hpp"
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
    table.range(0);
    table.add("min", &GateSettings::min, "The least value that matches");
    table.add("max", &GateSettings::max, "The greatest value that matches");
    table.add("hold", &GateSettings::hold,
              "A source opens after matching for this many nanoseconds of running time");
    table.in_nanoseconds();
    table.add("release", &GateSettings::release,
              "A source closes after not matching for this many nanoseconds of running time");
    table.in_nanoseconds();
    table.add("drop", &GateSettings::drop, "Turn a buffer with no open source into a GAP");
  }

  void check() const {
    require(min <= max, "min is ", min, " and max is ", max, ", so nothing can match");
  }

  bool matches(double value) const { return min <= value && value <= max; }
};

// Calls `use` with each frame's slot, and with its value unless it has no row. Of a frame's rows,
// one that matches speaks for all. Blocks until the tensor is on the host.
template <class Use>
void for_each_frame(const SharedTensor& tensor, const SlotTable& frames,
                    const GateSettings& settings, const Use& use) {
  const Shape& shape = tensor.type.shape;
  const int64_t row_size = shape.axes(1, shape.rank()).count();
  require(settings.index < row_size, "index is ", settings.index, ", and a row of ",
          tensor.name.empty() ? "the payload" : tensor.name, ' ', shape, " ends at ", row_size - 1);
  const void* items = tensor.host_view().data();
  const auto value_of = [&](const Rows& rows) {
    std::optional<double> value;
    for (size_t row = rows.begin; row < rows.end; ++row) {
      const double own = visit_dtype(tensor.type.dtype, [&](auto item) {
        return static_cast<double>(
            static_cast<const decltype(item)*>(items)[row * row_size + settings.index]);
      });
      if (!value || (!settings.matches(*value) && !std::isnan(own))) value = own;
    }
    return value;
  };

  // A buffer's only frame may have got a new PTS since the rows were made, so they are not sought.
  const size_t count = tensor.slot_count();
  if (frames && tensor.slots && tensor.slots != frames && (frames->size() > 1 || count == 0)) {
    for (const Slot& frame : *frames) {
      const Rows rows = rows_of(frame, *tensor.slots);
      use(rows.empty() ? frame : (*tensor.slots)[rows.begin], value_of(rows));
    }
    return;
  }
  for (Rows rows; rows.end < count;) {
    rows = {rows.end, rows.end + 1};
    const Slot slot = tensor.slot(static_cast<int64_t>(rows.begin));
    while (tensor.slots && rows.end < count && (*tensor.slots)[rows.end].is_of_same_frame(slot))
      ++rows.end;
    use(slot, value_of(rows));
  }
}

class Gate final : public Filter, public Configured<GateSettings> {
 public:
  static constexpr Description kDescription{
      "cudatensorgate", "GstCudaTensorGate", "Tensor gate", "Filter/Analyzer/Video",
      "Posts an event when one of a source's results has stayed within a range, and when it has "
      "left it again; can drop the buffers in between"};

  using Filter::Filter;

  void start() override {
    sources_.clear();
    has_warned_ = false;
    Filter::start();
  }

 private:
  struct Source {
    GateState state;
    std::optional<int64_t> matched_frame;  // The latest one.
  };

  GstFlowReturn process(Input& input) override {
    const auto given = settings();
    const bool any_open = observe_all(input, *given);
    if (given->drop && !any_open) return skip(input.buffer());
    return gst_pad_push(source_pad_, std::move(input).pass_on().release());
  }

  // Returns whether any source was open at one of its frames.
  bool observe_all(const Input& input, const Settings& given) {
    const SlotTable frames = input.frame_slots();
    bool any_open = false;
    const auto use = [&](const Slot& slot, std::optional<double> value) {
      const bool continues = input.continues() && slot.is_of_same_frame(frames->back());
      any_open |= observe(slot, value, continues, given);
    };
    for_each_frame(host_operand(input, given.tensor), frames, given, use);
    return any_open;
  }

  // Returns whether the source is open.
  bool observe(const Slot& slot, std::optional<double> value, bool continues,
               const Settings& given) {
    Source& source = sources_.of(slot);
    // A frame's regions may be spread over several buffers.
    if (!slot.region) source.matched_frame.reset();
    if (value && given.matches(*value)) source.matched_frame = slot.frame;
    const bool matches = source.matched_frame == slot.frame;
    const bool is_undecided = (value && std::isnan(*value)) || (continues && !matches);
    if (is_undecided) return source.state.is_open();

    if (!slot.running_time && (given.hold > 0 || given.release > 0)) warn_of_no_time(slot);
    if (source.state.observe(matches, slot.running_time, given.hold, given.release)) {
      auto event = SourceEvent::about_frame(source.state.is_open() ? "opened" : "closed", slot);
      event.value = value;
      GST_CAT_INFO_OBJECT(category(), element(), "source %d %s", slot.source, event.event);
      post_event(element(), event);
    }
    return source.state.is_open();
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
    sources_.follow(event.get());
    if (GST_EVENT_TYPE(event.get()) == GST_EVENT_FLUSH_STOP)
      sources_.for_each([](Source& source) { source.state.restart_timer(); });
    if (const SlotTable frames = parse_no_regions(event.get())) {
      for (const Slot& frame : *frames) observe(frame, std::nullopt, false, *settings());
    }
    return Filter::forward(std::move(event));
  }

  // Used on the streaming thread only.
  PerSource<Source> sources_;
  bool has_warned_ = false;
};

}  // namespace

bool register_gate(GstPlugin* plugin) { return ElementType<Gate>::register_in(plugin); }

}  // namespace cudatensor::gst
