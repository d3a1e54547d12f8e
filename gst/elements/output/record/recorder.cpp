// cudarecord: pairs each event with its frame, and leaves the writing to an Archive.
#include <set>

#include "gst/core/file_names.hpp"
#include "gst/core/text.hpp"
#include "gst/elements/base/event_listener.hpp"
#include "gst/elements/base/filter.hpp"
#include "gst/elements/base/model_queries.hpp"
#include "gst/elements/output/record/archive.hpp"
#include "gst/elements/output/record/route.hpp"
#include "gst/elements/plugin.hpp"

namespace cudatensor::gst {
namespace {

struct RecordSettings : ComputeSettings {
  std::string location = "{name}-{time}.mp4";
  std::string events = "opened,entered,crossed";
  double before_seconds = 5;
  double after_seconds = 5;

  static void describe(PropertyTable<RecordSettings>& table) {
    using S = RecordSettings;
    ComputeSettings::describe(table);
    table.add("events", &S::events, "The kinds of event to record, with commas between them");
    table.add("before-seconds", &S::before_seconds,
              "A clip starts at the key frame at or before this long ahead of its event");
    table.range(0, 3600);
    table.add("after-seconds", &S::after_seconds, "A clip ends this long after its last event");
    table.range(0, 86400);
    table.fixed_while_running();
    table.add("location", &S::location,
              "Each file: a clip if it ends in .mp4, and the event's frame if in .jpg. It may hold "
              "{name}, {time} and {event}");
  }

  bool makes_clips() const { return extension_of(location) == ".mp4"; }

  void check() const {
    require(makes_clips() || extension_of(location) == ".jpg" || extension_of(location) == ".jpeg",
            "location is \"", location, "\"; it must end in .mp4 or .jpg");
    fill_in(location, {}, "");
    const std::set<std::string> known = {"opened",       "closed",  "entered", "exited",
                                         "crossed",      "stalled", "resumed", "connected",
                                         "disconnected", "ended",   "health"};
    for (const std::string& kind : split_list(events))
      require(known.contains(kind), "events has \"", kind,
              "\", which is no kind of event about a source, such as opened, entered or crossed");
  }
};

class Recorder final : public ComputeFilter, public Configured<RecordSettings> {
 public:
  static constexpr Description kDescription{"cudarecord", "GstCudaRecord", "Event recorder",
                                            "Filter/Analyzer/Video",
                                            "Saves a clip of the camera's own stream, or a "
                                            "snapshot, for each event of the elements before it"};

  using ComputeFilter::ComputeFilter;

  void start() override {
    ComputeFilter::start();
    archive_.emplace(element(), engine().max_memory());
    listener_.emplace(element(), [this](GstElement* sender, const GstStructure* fields) {
      guard([&] { hear(sender, fields); });
    });
    const std::lock_guard lock(mutex_);
    is_running_ = true;
  }

  void stop() override {
    listener_.reset();
    settle([&] {
      is_running_ = false;
      waiting_.clear();
      sources_.clear();
      last_to_leave_.reset();
    });
    archive_.reset();
    ComputeFilter::stop();
  }

 private:
  /// An event whose frame is still to come.
  struct Heard {
    std::string kind;
    std::optional<int> source;  // None: whichever comes.
    std::optional<int64_t> frame;
    std::optional<int64_t> pts;
  };

  struct Source {
    Slot latest;
    std::optional<VideoFrame> frame;  // For snapshots.
    std::shared_ptr<Archive::Entry> clip;
    int64_t clip_until = 0;
  };

  ComputeSettings compute_settings() const override { return *settings(); }

  // Runs `work` under the lock, and then tells of what found no room.
  template <class Work>
  void settle(const Work& work) {
    std::unique_lock lock(mutex_);
    work();
    const std::vector<SourceEvent> refused = std::exchange(refused_, {});
    lock.unlock();
    for (const SourceEvent& event : refused) post_outcome(element(), event);
  }

  void hear(GstElement* sender, const GstStructure* fields) {
    Heard heard{gst_structure_get_string(fields, "event")};
    int id = 0;
    if (std::ranges::count(split_list(settings()->events), heard.kind) == 0 ||
        !gst_structure_get_int(fields, "source", &id))
      return;
    const std::optional<Route> route = find_route(sender, element());
    if (!route) return;
    // A source tells the id of its pad on a cudabatch, which may come after us.
    if (!route->ends_in_mosaic && (route->batch_id || sender->numsinkpads > 0))
      heard.source = route->batch_id.value_or(id);
    if (gint64 number = 0; !route->ends_in_mosaic) {
      if (gst_structure_get_int64(fields, "frame", &number)) heard.frame = number;
      if (gst_structure_get_int64(fields, "pts", &number)) heard.pts = number;
      if (heard.kind == "ended") heard.frame = INT64_MAX;
    }
    settle([&] {
      if (!is_running_ || record_at_once(heard)) return;
      // Those of a source that goes down another branch would wait for ever.
      constexpr size_t kMostWaiting = 4096;
      if (waiting_.size() == kMostWaiting) waiting_.pop_front();
      waiting_.push_back(std::move(heard));
    });
  }

  // Those that no frame may follow.
  bool record_at_once(const Heard& heard) {
    if (heard.kind == "ended" && last_to_leave_ && last_to_leave_->latest.source == heard.source) {
      record(*last_to_leave_, heard);
      end_clip(*last_to_leave_);
      last_to_leave_.reset();
      return true;
    }
    const bool is_outage = heard.kind == "stalled" || heard.kind == "disconnected";
    const auto found = heard.source ? sources_.find(*heard.source) : sources_.begin();
    if (found == sources_.end()) return is_outage;
    const std::optional<int64_t> pts = found->second.latest.pts;
    const bool closes_clip = heard.kind == "closed" && settings()->makes_clips() && pts &&
                             heard.pts >= pts && heard.pts < *pts + 10 * int64_t{GST_SECOND};
    if (is_outage || closes_clip) record(found->second, heard);
    return is_outage || closes_clip;
  }

  GstFlowReturn process(Input& input) override {
    const bool makes_clips = settings()->makes_clips();
    const SlotTable slots = input.frame_slots();
    require(
        makes_clips || !input.frames().empty(),
        "a snapshot needs the frames, and only a tensor has come; set output=attach on cudaresize");
    const auto lacks_footage = [](const Slot& slot) { return !slot.footage; };
    require(!makes_clips || (slots && std::ranges::none_of(*slots, lacks_footage)),
            "a clip is its source's own coded stream, which only cudaurisrc keeps; use that, with "
            "no mosaic on the way, or let location end in .jpg");
    settle([&] {
      for (size_t i = 0; i < slots->size(); ++i) {
        const Slot& slot = (*slots)[i];
        Source& source = sources_[slot.source];
        // B-frames and jitter go back a little, and a loop or a seek a lot.
        const bool goes_on = slot.footage == source.latest.footage &&
                             slot.footage_time <= source.clip_until &&
                             slot.footage_time > source.latest.footage_time - int64_t{GST_SECOND};
        if (!goes_on) end_clip(source);
        source.latest = slot;
        // The frame's share of its source's max-memory must come free, or the source waits for us.
        if (!makes_clips) source.frame.emplace(input.frames()[i]).claim.reset();
        record_waiting(source, slot.frame);
      }
    });
    return gst_pad_push(source_pad_, std::move(input).pass_on().release());
  }

  // An event whose own frame has been dropped on the way gets the next.
  void record_waiting(Source& source, int64_t up_to_frame) {
    std::erase_if(waiting_, [&](const Heard& heard) {
      const bool is_due =
          (!heard.source || heard.source == source.latest.source) && heard.frame <= up_to_frame;
      if (is_due) record(source, heard);
      return is_due;
    });
  }

  void record(Source& source, const Heard& heard) {
    const auto given = settings();
    Slot slot = source.latest;
    if (!source.frame && heard.pts && slot.pts && heard.frame && heard.frame != slot.frame) {
      const int64_t later = *heard.pts - *std::exchange(slot.pts, heard.pts);
      slot.frame = *heard.frame;
      slot.time += later / 1000;
      slot.footage_time += later;
    }
    const int64_t until = slot.footage_time + std::llround(1e9 * given->after_seconds);
    source.clip_until = until;
    if (source.clip && archive_->extend(*source.clip, until)) return;

    const auto entry = std::make_shared<Archive::Entry>();
    entry->about = SourceEvent::about_frame("", slot);
    entry->about.path = fill_in(given->location, slot, heard.kind);
    const Size size = source.frame ? source.frame->visible.size() : Size{};
    if (!archive_->has_room(size_t{3} * size.width * size.height)) {
      entry->about.reason = "the disk is too slow, and the files that wait for it fill max-memory";
      refused_.push_back(entry->about);
      return;
    }
    if (source.frame) {
      Job job(engine(), sink_pad_);
      entry->picture = job.upright(*source.frame, turn_of(slot, source.frame->orientation));
      job.finish();
    } else {
      entry->reel =
          slot.footage->from(slot.footage_time - std::llround(1e9 * given->before_seconds));
      entry->until = until;
      source.clip = entry;
    }
    archive_->add(entry);
  }

  void end_clip(Source& source) {
    if (source.clip) archive_->close(*std::exchange(source.clip, nullptr));
  }

  bool forward(Ref<GstEvent> event) override {
    const GstEventType type = GST_EVENT_TYPE(event.get());
    const std::optional<int> left = parse_source_left(event.get());
    if (left || type == GST_EVENT_EOS || type == GST_EVENT_FLUSH_STOP) {
      settle([&] {
        if (type == GST_EVENT_FLUSH_STOP) waiting_.clear();
        for (auto& [id, source] : sources_) {
          if (left && id != left) continue;
          record_waiting(source, INT64_MAX);
          end_clip(source);
          if (left && settings()->events.find("ended") != std::string::npos)
            last_to_leave_ = source;
        }
        std::erase_if(sources_, [&](const auto& item) { return !left || item.first == left; });
      });
    }
    if (type == GST_EVENT_EOS) archive_->drain();
    return ComputeFilter::forward(std::move(event));
  }

  bool answer(GstPad* pad, GstQuery* query) override {
    if (Demands* demands = demands_in(query)) demands->needs_frames = true;
    if (Recording* recording = recording_in(query);
        recording != nullptr && settings()->makes_clips())
      recording->seconds = std::max(recording->seconds.value_or(0), settings()->before_seconds);
    return ComputeFilter::answer(pad, query);
  }

  std::optional<Archive> archive_;
  std::optional<EventListener> listener_;

  std::mutex mutex_;
  bool is_running_ = false;
  std::deque<Heard> waiting_;
  std::map<int, Source> sources_;
  std::optional<Source> last_to_leave_;  // Its `ended` comes just after it has left.
  std::vector<SourceEvent> refused_;
};

}  // namespace

bool register_record(GstPlugin* plugin) { return ElementType<Recorder>::register_in(plugin); }

}  // namespace cudatensor::gst
