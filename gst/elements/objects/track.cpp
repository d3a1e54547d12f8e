#include <atomic>

#include "gst/core/meta.hpp"
#include "gst/core/regions.hpp"
#include "gst/elements/base/filter.hpp"
#include "gst/elements/base/per_source.hpp"
#include "gst/elements/objects/track_time.hpp"
#include "gst/elements/plugin.hpp"

namespace cudatensor::gst {
namespace {

struct TrackSettings {
  double lost_seconds = TrackOptions().lost_seconds;
  double start_score = TrackOptions().start_score;
  bool keep_untracked = false;
  bool export_meta = false;

  static void describe(PropertyTable<TrackSettings>& table) {
    using S = TrackSettings;
    table.add("lost-seconds", &S::lost_seconds,
              "A track ends when it has not been seen for longer");
    table.range(0, 3600);
    table.add("start-score", &S::start_score,
              "The least score that starts a track; a weaker object can only continue one");
    table.range(0, 1);
    table.add("keep-untracked", &S::keep_untracked,
              "Also pass on the objects that are on no confirmed track");
    table.add("export-meta", &S::export_meta,
              "Also put each frame's objects on it as upstream's metas");
  }

  TrackOptions options() const { return {lost_seconds, static_cast<float>(start_score)}; }
};

// One for a whole pipeline, so that no two of its tracks have the same number.
using TrackCounter = std::shared_ptr<std::atomic<int64_t>>;

TrackCounter counter_for(GstElement* element) {
  constexpr const char* kKey = "cudatensor-tracks";
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  const Ref<GstObject> pipeline = pipeline_of(element);
  GObject* owner = G_OBJECT(pipeline.get());
  if (g_object_get_data(owner, kKey) == nullptr) {
    g_object_set_data_full(owner, kKey, new TrackCounter(std::make_shared<std::atomic<int64_t>>()),
                           [](gpointer counter) { delete static_cast<TrackCounter*>(counter); });
  }
  return *static_cast<TrackCounter*>(g_object_get_data(owner, kKey));
}

class Track final : public Filter, public Configured<TrackSettings> {
 public:
  static constexpr Description kDescription{
      "cudatrack", "GstCudaTrack", "Object tracker", "Filter/Analyzer/Video",
      "Follows each source's objects from frame to frame, and gives each the number of its track"};

  using Filter::Filter;

  void start() override {
    sources_.clear();
    classes_.clear();
    counter_ = counter_for(element());
    Filter::start();
  }

 private:
  struct Source {
    FrameClock clock;
    Tracker tracker;
  };

  GstFlowReturn process(Input& input) override {
    const auto given = settings();
    require(!input.continues(),
            "a frame's regions are spread over several buffers; put cudatrack "
            "before cudaresize rois=true");
    const SlotTable frames = input.frame_slots();
    std::optional<Objects> objects = input.objects();
    require(objects || frames, "the buffer has no objects; put a cudadetect before cudatrack");
    if (!objects) objects = Objects::none_in(*frames);
    std::vector<size_t> with_regions;
    for (size_t i = 0; i < input.frames().size(); ++i) {
      if (take_regions(input.frames()[i].buffer.get(), i, *objects)) with_regions.push_back(i);
    }
    for (size_t i = 0; i < objects->frames.size(); ++i)
      follow(objects->frames[i], objects->lists[i], *given);
    objects->has_tracks = true;

    const SharedTensor* count = find_attached(input.buffer(), object_tensors::kCount);
    const int64_t rows = count != nullptr ? count->type.shape[0] : input.capacity();
    const bool exports = given->export_meta || (count != nullptr && count->asks_for_export);
    const bool is_batch = input.is_batch();
    const bool is_video = !is_batch && !input.is_tensor();
    Ref<GstBuffer> buffer = std::move(input).pass_on();
    for (const size_t i : with_regions)
      adopt_regions(is_batch ? writable_frame(buffer.get(), i) : buffer.get());
    attach_objects(buffer.get(), *objects, make_table(objects->frames), rows);
    if (exports) is_video ? export_objects(buffer.get()) : ask_for_export(buffer.get());
    return gst_pad_push(source_pad_, buffer.release());
  }

  // Adds upstream's metas to the frame's objects. Returns whether there were any.
  bool take_regions(GstBuffer* frame, size_t index, Objects& objects) {
    const std::vector<Region> regions = regions_of(frame);
    if (regions.empty()) return false;
    std::vector<Object> list = objects.lists[index];
    std::vector<std::string> labels = objects.labels ? *objects.labels : std::vector<std::string>();
    for (const Region& region : regions) {
      const auto [x, y, width, height] = region.rect;
      const std::string label = region.label ? *region.label : "";
      const auto place = std::ranges::find(labels, label) - labels.begin();
      if (place == std::ssize(labels)) labels.push_back(label);
      list.push_back({{1.0 * x, 1.0 * y, 1.0 * x + width, 1.0 * y + height},
                      std::isfinite(region.score) ? region.score : 0,
                      region.class_id >= 0 ? region.class_id : class_for(label),
                      static_cast<int>(place)});
    }
    objects.labels = std::make_shared<const std::vector<std::string>>(std::move(labels));
    objects.set(index, std::move(list), objects.labels);
    return true;
  }

  // Labels that never repeat, such as number plates, must not fill the memory.
  int class_for(const std::string& label) {
    constexpr int kMostClasses = 4096;
    const auto next = static_cast<int>(classes_.size());
    if (next == kMostClasses && !classes_.contains(label)) return kMostClasses;
    return classes_.emplace(label, next).first->second;
  }

  void follow(const Slot& frame, std::vector<Object>& list, const Settings& given) {
    std::vector<Sighting> sightings;
    sightings.reserve(list.size());
    for (const Object& object : list) {
      const auto& [left, top, right, bottom] = object.box;
      sightings.push_back({static_cast<float>(left), static_cast<float>(top),
                           static_cast<float>(right), static_cast<float>(bottom), object.score,
                           object.class_id});
    }
    Source& source = sources_.of(frame);
    const std::vector<int64_t> numbers = source.tracker.update(
        sightings, source.clock.time_of(frame), given.options(), [this] { return ++*counter_; });
    for (size_t i = 0; i < list.size(); ++i) list[i].track = numbers[i];
    if (!given.keep_untracked) std::erase_if(list, [](const Object& own) { return own.track < 0; });
  }

  bool forward(Ref<GstEvent> event) override {
    sources_.follow(event.get());
    if (GST_EVENT_TYPE(event.get()) == GST_EVENT_FLUSH_STOP) sources_.clear();
    return Filter::forward(std::move(event));
  }

  bool answer(GstPad* pad, GstQuery* query) override {
    TrackOptions* options = track_options_in(query);
    if (options != nullptr) *options = settings()->options();
    return options != nullptr || Filter::answer(pad, query);
  }

  // Used on the streaming thread only.
  PerSource<Source> sources_;
  std::map<std::string, int> classes_;  // For metas that have only a label.
  TrackCounter counter_;
};

}  // namespace

bool register_track(GstPlugin* plugin) { return ElementType<Track>::register_in(plugin); }

}  // namespace cudatensor::gst
