// cudabatch: its properties, pads and queries. Frames go from a BatchInlet for each source, through
// the BatchHub, to the BatchOutlet.
#include <algorithm>
#include <thread>

#include "gst/core/caps.hpp"
#include "gst/elements/base/events.hpp"
#include "gst/elements/base/model_queries.hpp"
#include "gst/elements/batch/batch/pad.hpp"
#include "gst/elements/plugin.hpp"

namespace cudatensor::gst {
namespace {

struct BatchSettings : ComputeSettings {
  int batch_size = 0;
  uint64_t timeout = 33 * GST_MSECOND;
  int max_queue = 2;
  bool max_queue_is_set = false;
  double max_rate = 0;
  uint64_t stall_timeout = 5 * GST_SECOND;
  double health_seconds = 0;
  bool keep_open = false;
  bool free_ended = false;

  static void describe(PropertyTable<BatchSettings>& table) {
    using S = BatchSettings;
    ComputeSettings::describe(table);
    table.add("timeout", &S::timeout,
              "Live: the nanoseconds after its first frame's arrival at which a batch leaves, full "
              "or not");
    table.in_nanoseconds();
    table.add(
        "max-queue", &S::max_queue,
        "The frames that each source keeps while downstream is busy; a live one drops older ones. "
        "While it is unset, very fast files keep more");
    table.range(1);
    table.note_when_set(&S::max_queue_is_set);
    table.add("max-rate", &S::max_rate,
              "The most frames a second to take from each source (0: all)");
    table.range(0);
    table.add("stall-timeout", &S::stall_timeout,
              "The nanoseconds without a frame after which a live source is reported as stalled "
              "(0: never)");
    table.in_nanoseconds();
    table.add("health-seconds", &S::health_seconds,
              "Post the event health for each source this often, with its rate, drops and delay "
              "(0: never)");
    table.range(0, 1e6);
    table.add("keep-open", &S::keep_open,
              "When every source has ended, wait for more instead of ending the stream, until the "
              "pipeline is sent EOS");
    table.add("free-ended", &S::free_ended,
              "Also stop the sources that you linked yourself when they end, which frees their "
              "threads and files; a seek then skips them");
    table.fixed_while_running();
    table.add("batch-size", &S::batch_size,
              "The most frames in a batch, up to 1024 (0: the number of pads when the first frame "
              "arrives)");
    table.range(0, kMaxSlots);
  }
};

guint stats_id() { return PropertyTable<BatchSettings>::properties().size() + 1; }

BatchInlet& inlet_of(GstPad* pad) { return *BatchPad::of(pad).inlet; }

/// A plain element with its own queue and task. On GstAggregator a slow consumer blocks the
/// cameras, and then gets old frames.
class Batch final : public ComputeElement, public Configured<BatchSettings> {
 public:
  static constexpr Description kDescription{
      "cudabatch", "GstCudaBatch", "CUDA frame batcher", "Muxer/Video/Hardware",
      "Uploads the frames of files or live cameras, each with its own size and format, and gathers "
      "them into batches"};

  static void add_interfaces(GType type) { BatchPad::add_child_proxy(type); }

  static void init_class(GstElementClass* klass) {
    gst_element_class_add_pad_template(
        klass, gst_pad_template_new_with_gtype("sink_%u", GST_PAD_SINK, GST_PAD_REQUEST,
                                               any_video_caps().get(), BatchPad::type()));
    add_pad_template(klass, "src", GST_PAD_SRC, any_batch_caps());
    g_object_class_install_property(
        G_OBJECT_CLASS(klass), stats_id(),
        g_param_spec_boxed("stats", "stats",
                           "For each sink pad, by its name, the frames received and dropped",
                           GST_TYPE_STRUCTURE,
                           static_cast<GParamFlags>(G_PARAM_READABLE | G_PARAM_STATIC_STRINGS)));
    klass->request_new_pad = [](GstElement* element, GstPadTemplate*, const gchar* name,
                                const GstCaps*) {
      Batch& batch = ElementType<Batch>::of(element);
      GstPad* pad = nullptr;
      batch.guard([&] { pad = batch.add_source(name); });
      return pad;
    };
    static const auto send_event = klass->send_event;
    klass->send_event = [](GstElement* element, GstEvent* event) -> gboolean {
      if (GST_EVENT_TYPE(event) != GST_EVENT_EOS) return send_event(element, event);
      gst_event_unref(event);
      Batch& batch = ElementType<Batch>::of(element);
      return batch.guard([&] { batch.roster_.close(); }) == GST_FLOW_OK;
    };
    klass->release_pad = [](GstElement* element, GstPad* pad) {
      Batch& batch = ElementType<Batch>::of(element);
      batch.guard([&] { batch.remove_source(pad); });
    };
  }

  explicit Batch(const Self& self) : ComputeElement(self), source_pad_(make_pad("src")) {
    on_event<Batch, &Batch::handle_upstream>(source_pad_);
    on_query<Batch, &Batch::answer>(source_pad_);
    gst_pad_set_activatemode_function(
        source_pad_, [](GstPad* pad, GstObject*, GstPadMode mode, gboolean active) -> gboolean {
          Batch& batch = owner_of<Batch>(pad);
          return mode == GST_PAD_MODE_PUSH &&
                 batch.attempt([&] { return batch.outlet_.set_running(active); });
        });
    gst_element_add_pad(element(), source_pad_);
  }

  ~Batch() override { stop(); }

  void get_property(guint id, GValue* value) {
    if (id == stats_id()) return g_value_take_boxed(value, make_stats());
    Configured::get_property(id, value);
  }

  void start() override {
    ComputeElement::start();
    is_started_ = true;
    for (const Ref<GstPad>& pad : sink_pads()) {
      try {
        BatchPad::of(pad.get()).begin_run();
      } catch (const InvalidArgument& error) {
        throw InvalidArgument(concat(GST_OBJECT_NAME(pad.get()), ": ", error.what()));
      }
      inlet_of(pad.get()).reset();
    }
    hub_.start(settings()->batch_size);
    stalls_.start();
    health_.restart(settings()->health_seconds > 0, {});
    // On a thread of its own, because the task may be held up downstream.
    watcher_ = std::thread([this] { guard([&] { report_on_sources(); }); });
  }

  void play() override {
    // A camera that is down from the start must not be waited for as a file would be.
    for (const Ref<GstPad>& pad : sink_pads()) inlet_of(pad.get()).latency_if_live();
    set_clock({Ref(gst_element_get_clock(element())), gst_element_get_base_time(element())});
  }

  void pause() override { set_clock({}); }

  void stop() override {
    is_started_ = false;
    for (const Ref<GstPad>& pad : sink_pads()) BatchPad::of(pad.get()).end_run();
    roster_.reopen();
    hub_.stop();
    stalls_.stop();
    if (watcher_.joinable()) watcher_.join();
    ComputeElement::stop();
  }

 private:
  ComputeSettings compute_settings() const override { return *settings(); }

  void settings_changed(const Settings& before) override {
    const auto now = settings();
    hub_.set_rules(now->max_queue, !now->max_queue_is_set, now->timeout, now->keep_open);
    stalls_.set_timeout(now->stall_timeout);
    if (now->health_seconds != before.health_seconds) {
      constexpr double kShortest = 0.01;
      health_.restart(now->health_seconds > 0, hub_.counts());
      stalls_.set_report_interval(now->health_seconds > 0
                                      ? std::llround(1e9 * std::max(now->health_seconds, kShortest))
                                      : 0);
    }
    roster_.set_frees_all(now->free_ended);
    max_rate_ = now->max_rate;
    // A pipeline sends its EOS to the elements that have this flag.
    GST_OBJECT_LOCK(element());
    if (now->keep_open) GST_OBJECT_FLAG_SET(element(), GST_ELEMENT_FLAG_SOURCE);
    GST_OBJECT_UNLOCK(element());
    if (now->timeout != before.timeout)
      gst_element_post_message(element(), gst_message_new_latency(GST_OBJECT(element())));
  }

  void set_clock(const RunningClock& running) {
    hub_.set_clock(running);
    stalls_.set_clock(running);
  }

  GstStructure* make_stats() {
    GstStructure* stats = gst_structure_new_empty("stats");
    for (const auto& [id, own] : hub_.counts()) {
      g_autoptr(GstStructure) counts =
          gst_structure_new("counts", "received", G_TYPE_UINT64, own.received, "dropped",
                            G_TYPE_UINT64, own.dropped, nullptr);
      gst_structure_set(stats, concat("sink_", id).c_str(), GST_TYPE_STRUCTURE, counts, nullptr);
    }
    return stats;
  }

  void report_on_sources() {
    while (const auto alarm = stalls_.wait()) {
      std::map<int, SourceEvent::Health> health;
      if (alarm->report_seconds) health = health_.report(hub_.counts(), *alarm->report_seconds);
      for (const auto& [id, known_name] : alarm->sources) {
        const Ref pad(gst_element_get_static_pad(element(), concat("sink_", id).c_str()));
        if (!pad) continue;
        SourceEvent event{alarm->report_seconds ? "health" : "stalled", id,
                          share_text(BatchPad::of(pad.get()).settings()->source_name)};
        if (!event.name) event.name = known_name ? known_name : name_upstream_of(pad.get());
        if (alarm->report_seconds) event.health = health[id];
        post_event(element(), event);
      }
    }
  }

  // Pads.

  GstPad* add_source(const char* name) {
    const std::shared_ptr<BatchHub::Source> source = hub_.add(name);
    if (!source) return nullptr;
    stalls_.add(source->id);
    GstPad* pad = make_pad("sink_%u", concat("sink_", source->id).c_str());
    BatchPad::of(pad).inlet.emplace(pad, source,
                                    BatchParts{*this, compute(), hub_, stalls_, outlet_, roster_});
    if (is_started_) BatchPad::of(pad).begin_run();
    on_buffer<Batch, &Batch::chain>(pad);
    on_event<Batch, &Batch::handle>(pad);
    on_query<Batch, &Batch::answer_source>(pad);
    gst_pad_set_activatemode_function(
        pad, [](GstPad* own, GstObject*, GstPadMode mode, gboolean active) -> gboolean {
          Batch& batch = owner_of<Batch>(own);
          const auto set_flushing = [&] {
            batch.hub_.set_flushing(inlet_of(own).source(), !active);
          };
          return mode == GST_PAD_MODE_PUSH && batch.guard(set_flushing) == GST_FLOW_OK;
        });
    gst_element_add_pad(element(), pad);
    gst_child_proxy_child_added(GST_CHILD_PROXY(element()), G_OBJECT(pad), GST_OBJECT_NAME(pad));
    return pad;
  }

  void remove_source(GstPad* pad) {
    const auto held = Ref<GstPad>::share(pad);
    gst_pad_set_active(pad, FALSE);
    gst_child_proxy_child_removed(GST_CHILD_PROXY(element()), G_OBJECT(pad), GST_OBJECT_NAME(pad));
    // The id is free only once no pad has its name.
    gst_element_remove_pad(element(), pad);
    roster_.forget(inlet_of(pad).source().id);
    stalls_.remove(inlet_of(pad).source().id);
    hub_.remove(inlet_of(pad).source());
    outlet_.end_flush_if_due();
  }

  std::vector<Ref<GstPad>> sink_pads() const {
    std::vector<Ref<GstPad>> pads;
    const auto add = [](GstElement*, GstPad* pad, gpointer list) noexcept -> gboolean {
      static_cast<decltype(pads)*>(list)->push_back(Ref<GstPad>::share(pad));
      return TRUE;
    };
    gst_element_foreach_sink_pad(element(), add, &pads);
    return pads;
  }

  GstFlowReturn chain(GstPad* pad, Ref<GstBuffer> buffer) {
    const auto own = BatchPad::of(pad).settings();
    inlet_of(pad).set_name(own->source_name);
    return inlet_of(pad).receive(std::move(buffer),
                                 own->max_rate > 0 ? own->max_rate : max_rate_.load());
  }

  bool handle(GstPad* pad, Ref<GstEvent> event) {
    if (GST_EVENT_IS_SERIALIZED(event.get()))
      inlet_of(pad).set_name(BatchPad::of(pad).settings()->source_name);
    inlet_of(pad).handle(std::move(event));
    return true;
  }

  bool handle_upstream(GstPad* pad, Ref<GstEvent> event) {
    if (GST_EVENT_TYPE(event.get()) != GST_EVENT_SEEK)
      return gst_pad_event_default(pad, GST_OBJECT(element()), event.release());
    GstSeekFlags flags{};
    gst_event_parse_seek(event.get(), nullptr, nullptr, &flags, nullptr, nullptr, nullptr, nullptr);
    std::vector<Ref<GstPad>> pads = sink_pads();
    std::vector<BatchHub::Source*> sources(pads.size());
    for (size_t i = 0; i < pads.size(); ++i) sources[i] = &inlet_of(pads[i].get()).source();
    // Each sink downstream sends its own copy of a seek.
    const bool flushes = (flags & GST_SEEK_FLAG_FLUSH) != 0;
    if (!hub_.begin_seek(gst_event_get_seqnum(event.get()), flushes, sources)) return true;
    // No source may play its next segment while another has yet to hear of the seek. Those between
    // segments hear first, because one that is playing may be waiting for them.
    const auto playing = std::stable_partition(pads.begin(), pads.end(), [&](const auto& own) {
      return hub_.expect_segment(inlet_of(own.get()).source());
    });
    bool any_sought = false;
    for (auto own = pads.begin(); own != pads.end(); ++own) {
      BatchHub::Source& source = inlet_of(own->get()).source();
      const bool is_sought = gst_pad_push_event(own->get(), Ref(event).release()) != FALSE;
      if (!is_sought && own < playing) hub_.end_segment(source);
      hub_.end_seek(source);
      any_sought |= is_sought;
    }
    outlet_.end_flush_if_due();
    return any_sought;
  }

  // Queries.

  bool answer(GstPad* pad, GstQuery* query) {
    if (Forecast* forecast = forecast_in(query)) {
      const int given = settings()->batch_size;
      forecast->slots = given > 0 ? given : static_cast<int>(sink_pads().size());
      return true;
    }
    if (GST_QUERY_TYPE(query) == GST_QUERY_DURATION && pad == source_pad_)
      return answer_longest_duration(query);
    if (GST_QUERY_TYPE(query) == GST_QUERY_LATENCY && pad == source_pad_)
      return answer_latency(query);
    // Whoever asks one source to drain must not wait for the others.
    if (GST_QUERY_TYPE(query) == GST_QUERY_DRAIN) return true;
    return compute().answer_context(query) ||
           gst_pad_query_default(pad, GST_OBJECT(element()), query);
  }

  bool answer_source(GstPad* pad, GstQuery* query) {
    if (GST_QUERY_TYPE(query) == GST_QUERY_ALLOCATION) {
      propose_video_metas(query);
      compute().propose_pool(query, 0);
      return true;
    }
    return answer_identity(query, inlet_of(pad).source().id,
                           BatchPad::of(pad).settings()->source_name) ||
           answer(pad, query);
  }

  bool answer_longest_duration(GstQuery* query) {
    GstFormat format{};
    gst_query_parse_duration(query, &format, nullptr);
    gint64 longest = -1;
    for (const Ref<GstPad>& pad : sink_pads()) {
      gint64 duration = -1;
      if (gst_pad_peer_query_duration(pad.get(), format, &duration))
        longest = std::max(longest, duration);
    }
    gst_query_set_duration(query, format, longest);
    return longest >= 0;
  }

  // A source that cannot answer, such as a camera that is down, does not spoil the answer. There is
  // no maximum, because we drop rather than hold a live source up.
  bool answer_latency(GstQuery* query) {
    std::optional<GstClockTime> slowest;
    for (const Ref<GstPad>& pad : sink_pads())
      slowest = std::max(slowest, inlet_of(pad.get()).latency_if_live());
    const std::optional<GstClockTime> timeout = hub_.live_timeout();
    // A timeout of centuries stands for none, and must not overflow the sum.
    const GstClockTime latency =
        timeout ? slowest.value_or(0) + std::min<GstClockTime>(*timeout, G_MAXINT64 / 2) : 0;
    gst_query_set_latency(query, timeout.has_value(), latency, GST_CLOCK_TIME_NONE);
    return true;
  }

  GstPad* const source_pad_;
  BatchHub hub_;
  StallWatch stalls_;
  Health health_;
  BatchOutlet outlet_{*this, source_pad_, hub_, health_, compute()};
  Roster roster_{element(), hub_};
  std::thread watcher_;
  std::atomic<bool> is_started_ = false;
  std::atomic<double> max_rate_ = 0;  // Or all sources would meet at the lock of the settings.
};

}  // namespace

bool register_batch(GstPlugin* plugin) { return ElementType<Batch>::register_in(plugin); }

}  // namespace cudatensor::gst
