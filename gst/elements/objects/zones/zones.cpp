#include "gst/core/meta.hpp"
#include "gst/elements/base/filter.hpp"
#include "gst/elements/base/per_source.hpp"
#include "gst/elements/objects/zones/absentees.hpp"
#include "gst/elements/objects/zones/counter.hpp"
#include "gst/elements/plugin.hpp"

namespace cudatensor::gst {
namespace {

struct ZonesSettings {
  std::string location;
  Anchor anchor = Anchor::bottom;

  static void describe(PropertyTable<ZonesSettings>& table) {
    table.add("location", &ZonesSettings::location,
              "A JSON file of zones and lines; setting it again reads it again");
    table.add(
        "anchor", &ZonesSettings::anchor, "Where in its box an object stands",
        enum_type<Anchor>("GstCudaZonesAnchor", {{Anchor::bottom, "bottom", "At the bottom centre"},
                                                 {Anchor::center, "center", "At the centre"}}));
  }

  // An empty name is left for the start to refuse, since it may be set after the others.
  void check() const {
    if (!location.empty()) ZoneFile::read(location);
  }
};

class Zones final : public Filter, public Configured<ZonesSettings> {
 public:
  static constexpr Description kDescription{
      "cudazones", "GstCudaZones", "Zone and line counter", "Filter/Analyzer/Video",
      "Counts the tracks that are in zones and that cross lines, and posts an event for each"};

  using Filter::Filter;

  void start() override {
    state_ = {};
    follow_settings();
    Filter::start();
  }

 private:
  void follow_settings() {
    const bool is_new = state_.file.update(settings(), [](const Settings& given) {
      require(!given.location.empty(), "location is not set; name a JSON file of zones and lines");
      return std::make_shared<const ZoneFile>(ZoneFile::read(given.location));
    });
    if (is_new) state_.absentees = Absentees(*state_.file.value());
  }

  GstFlowReturn process(Input& input) override {
    follow_settings();
    require(!input.continues(),
            "a frame's regions are spread over several buffers; put cudazones "
            "before cudaresize rois=true");
    const std::optional<Objects> objects = input.objects();
    require(objects.has_value(),
            "the buffer has no objects; put cudadetect and cudatrack before cudazones");
    doubt(*objects);

    const ZoneCounter::Rules rules{state_.file.value(), state_.file.settings().anchor,
                                   query_track_options(sink_pad_).lost_seconds};
    SharedTensor boxes = *find_attached(input.buffer(), object_tensors::kBoxes);
    const int64_t rows = std::max(boxes.type.shape[0], std::ssize(objects->frames));
    const std::vector<ZoneEntry>& zones = rules.file->zones;
    std::vector<int32_t> counts(rows * zones.size());
    std::vector<Tally> tallies;
    ZoneCounter::Events events;
    for (size_t i = 0; i < objects->frames.size(); ++i) {
      const Slot& frame = objects->frames[i];
      ZoneCounter& counter =
          state_.sources.of(frame, [&](ZoneCounter&& earlier) { earlier.end_tracks(events); });
      tallies.push_back(counter.follow(*objects, i, input.turn_of(*objects, i), rules, events));
      auto counted = tallies.back().zones.begin();
      for (size_t z = 0; z < zones.size(); ++z) {
        if (zones[z].is_for(frame))
          counts[i * zones.size() + z] = static_cast<int32_t>(counted++->objects.size());
      }
    }

    SharedTensor result = host_tensor("zones.counts", std::move(counts), {rows, std::ssize(zones)});
    result.slots = make_table(objects->frames);
    boxes.tallies = std::make_shared<const std::vector<Tally>>(std::move(tallies));
    Ref<GstBuffer> buffer = std::move(input).pass_on();
    attach(buffer.get(), std::move(boxes));
    attach(buffer.get(), std::move(result));
    post(events);
    return gst_pad_push(source_pad_, buffer.release());
  }

  // What would otherwise count nothing, in silence.
  void doubt(const Objects& objects) {
    if (!objects.has_tracks && !std::exchange(state_.has_warned_of_tracks, true))
      warn(element(),
           "the objects have no tracks, so nothing enters or crosses; put a cudatrack before "
           "cudazones");
    state_.absentees.note(objects);
    if (state_.absentees.is_overdue()) warn_of_absentees();
  }

  void warn_of_absentees() {
    for (const std::string& text : state_.absentees.give_up()) warn(element(), text);
  }

  bool forward(Ref<GstEvent> event) override {
    ZoneCounter::Events events;
    state_.sources.follow(event.get(), [&](ZoneCounter&& gone) { gone.end_tracks(events); });
    const GstEventType type = GST_EVENT_TYPE(event.get());
    if (type == GST_EVENT_EOS || type == GST_EVENT_FLUSH_STOP)
      state_.sources.for_each([&](ZoneCounter& counter) { counter.end_tracks(events); });
    if (type == GST_EVENT_EOS) warn_of_absentees();
    post(events);
    return Filter::forward(std::move(event));
  }

  void post(const ZoneCounter::Events& events) const {
    for (const SourceEvent& event : events) post_event(element(), event);
  }

  // Used on the streaming thread only.
  struct State {
    Derived<Settings, std::shared_ptr<const ZoneFile>> file;
    PerSource<ZoneCounter> sources;
    Absentees absentees;
    bool has_warned_of_tracks = false;
  } state_;
};

}  // namespace

bool register_zones(GstPlugin* plugin) { return ElementType<Zones>::register_in(plugin); }

}  // namespace cudatensor::gst
