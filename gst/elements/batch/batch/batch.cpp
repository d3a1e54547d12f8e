#include "gst/elements/batch/batch/batch.hpp"

#include <algorithm>

#include "gst/core/caps.hpp"
#include "gst/elements/batch/request_pad.hpp"
#include "gst/elements/plugin.hpp"

namespace cudatensor::gst {
namespace {

guint stats_id() { return PropertyTable<BatchSettings>::properties().size() + 1; }

}  // namespace

void BatchSettings::describe(PropertyTable<BatchSettings>& table) {
  using S = BatchSettings;
  ComputeSettings::describe(table);
  table.add(
      "timeout", &S::timeout,
      "Live: the nanoseconds after its first frame's arrival at which a batch leaves, full or not");
  table.add(
      "max-queue", &S::max_queue,
      "The frames that each source keeps while downstream is busy; a live one drops older ones");
  table.add("max-rate", &S::max_rate, "The most frames a second to take from each source (0: all)");
  table.add("stall-timeout", &S::stall_timeout,
            "The nanoseconds without a frame after which a live source is reported as stalled (0: "
            "never)");
  table.fixed_while_running();
  table.add("batch-size", &S::batch_size,
            "The most frames in a batch, up to 1024 (0: the number of pads when the first frame "
            "arrives)");
}

void BatchSettings::check() const {
  check_range("batch-size", batch_size, 0, kMaxSlots);
  require(max_queue >= 1, "max-queue is ", max_queue, "; it must be 1 or more");
  require(max_rate >= 0, "max-rate is ", max_rate, "; it must be 0 or more");
}

void Batch::init_class(GstElementClass* klass) {
  gst_element_class_add_pad_template(
      klass, gst_pad_template_new_with_gtype("sink_%u", GST_PAD_SINK, GST_PAD_REQUEST,
                                             any_video_caps().get(), BatchPad::type()));
  add_pad_template(klass, "src", GST_PAD_SRC, any_batch_caps());
  g_object_class_install_property(
      G_OBJECT_CLASS(klass), stats_id(),
      g_param_spec_boxed(
          "stats", "stats", "For each sink pad, by its name, the frames received and dropped",
          GST_TYPE_STRUCTURE, static_cast<GParamFlags>(G_PARAM_READABLE | G_PARAM_STATIC_STRINGS)));
  klass->request_new_pad = [](GstElement* element, GstPadTemplate*, const gchar* name,
                              const GstCaps*) {
    Batch& batch = ElementType<Batch>::of(element);
    GstPad* pad = nullptr;
    batch.guard([&] { pad = batch.add_source(name); });
    return pad;
  };
  klass->release_pad = [](GstElement* element, GstPad* pad) {
    Batch& batch = ElementType<Batch>::of(element);
    batch.guard([&] { batch.remove_source(pad); });
  };
}

Batch::Batch(const Self& self) : ComputeElement(self), source_pad_(make_pad("src")) {
  on_event<Batch, &Batch::handle_upstream>(source_pad_);
  on_query<Batch, &Batch::answer>(source_pad_);
  gst_pad_set_activatemode_function(
      source_pad_, [](GstPad* pad, GstObject*, GstPadMode mode, gboolean active) -> gboolean {
        Batch& batch = owner_of<Batch>(pad);
        return mode == GST_PAD_MODE_PUSH &&
               batch.attempt([&] { return batch.set_running(active); });
      });
  gst_element_add_pad(element(), source_pad_);
}

void Batch::set_property(guint id, const GValue* value) {
  const uint64_t timeout_before = settings()->timeout;
  Configured::set_property(id, value);
  const auto now = settings();
  change([&] {
    queue_.rules.timeout = now->timeout;
    queue_.rules.max_queue = std::max(now->max_queue, 1);
  });
  if (now->timeout != timeout_before)
    gst_element_post_message(element(), gst_message_new_latency(GST_OBJECT(element())));
}

void Batch::get_property(guint id, GValue* value) {
  if (id == stats_id()) return g_value_take_boxed(value, make_stats());
  Configured::get_property(id, value);
}

GstStructure* Batch::make_stats() {
  GstStructure* stats = gst_structure_new_empty("stats");
  const std::lock_guard lock(mutex_);
  for (const auto& [id, source] : sources_) {
    g_autoptr(GstStructure) counts =
        gst_structure_new("counts", "received", G_TYPE_UINT64, source->state.received, "dropped",
                          G_TYPE_UINT64, source->state.dropped, nullptr);
    gst_structure_set(stats, GST_OBJECT_NAME(source->pad), GST_TYPE_STRUCTURE, counts, nullptr);
  }
  return stats;
}

void Batch::start() {
  const auto given = settings();
  given->check();
  ComputeElement::start();
  change([&] {
    state_ = {.is_started = true, .batch_size = given->batch_size};
    queue_.rules = {.max_queue = static_cast<size_t>(given->max_queue), .timeout = given->timeout};
    for (const auto& [id, source] : sources_) source->reset();
  });
  watcher_ = std::thread([this] { guard([&] { watch_for_stalls(); }); });
}

void Batch::play() {
  // A camera that is down from the start must not be waited for as a file would be.
  for (const Ref<GstPad>& pad : sink_pads()) latency_if_live(BatchPad::of(pad.get()));
  const RunningClock running{Ref(gst_element_get_clock(element())),
                             gst_element_get_base_time(element())};
  change([&] {
    state_.running = running;
    for (const auto& [id, source] : sources_) source->state.last_arrival = running.now();
  });
}

void Batch::pause() {
  change([&] { state_.running = {}; });
}

void Batch::stop() {
  change([&] {
    state_.is_started = false;
    queue_.clear();
  });
  if (watcher_.joinable()) watcher_.join();
  ComputeElement::stop();
}

GstPad* Batch::add_source(const char* name) {
  Lock lock(mutex_);
  const std::optional<int> requested = requested_id(name, sources_);
  if (!requested) return nullptr;
  const int id = *requested;

  GstPad* pad = make_pad("sink_%u", concat("sink_", id).c_str());
  BatchPad& source = BatchPad::of(pad);
  source.id = id;
  source.reset();
  source.state.last_arrival = state_.running.now();
  sources_[id] = &source;
  queue_.add_source(id);
  lock.unlock();

  on_buffer<Batch, &Batch::chain>(pad);
  on_event<Batch, &Batch::handle>(pad);
  on_query<Batch, &Batch::answer>(pad);
  gst_pad_set_activatemode_function(
      pad, [](GstPad* own, GstObject*, GstPadMode mode, gboolean active) -> gboolean {
        Batch& batch = owner_of<Batch>(own);
        const auto set_flushing = [&] { BatchPad::of(own).flushing = !active; };
        return mode == GST_PAD_MODE_PUSH &&
               batch.guard([&] { batch.change(set_flushing); }) == GST_FLOW_OK;
      });
  gst_element_add_pad(element(), pad);
  gst_child_proxy_child_added(GST_CHILD_PROXY(element()), G_OBJECT(pad), GST_OBJECT_NAME(pad));
  return pad;
}

void Batch::remove_source(GstPad* pad) {
  const auto held = Ref<GstPad>::share(pad);
  gst_pad_set_active(pad, FALSE);
  gst_child_proxy_child_removed(GST_CHILD_PROXY(element()), G_OBJECT(pad), GST_OBJECT_NAME(pad));
  // The id is free only once no pad has its name.
  gst_element_remove_pad(element(), pad);
  change([&] {
    sources_.erase(BatchPad::of(pad).id);
    queue_.remove_source(BatchPad::of(pad).id);
  });
  end_flush_if_due();
}

std::vector<Ref<GstPad>> Batch::sink_pads() {
  const std::lock_guard lock(mutex_);
  std::vector<Ref<GstPad>> pads;
  pads.reserve(sources_.size());
  for (const auto& [id, source] : sources_) pads.push_back(Ref<GstPad>::share(source->pad));
  return pads;
}

bool Batch::answer(GstPad* pad, GstQuery* query) {
  const GstQueryType type = GST_QUERY_TYPE(query);
  if (pad == source_pad_ && type == GST_QUERY_DURATION) return answer_longest_duration(query);
  if (pad == source_pad_ && type == GST_QUERY_LATENCY) return answer_latency(query);
  if (pad != source_pad_ && type == GST_QUERY_ALLOCATION) {
    propose_video_metas(query);
    propose_pool(query, 0);
    return true;
  }
  // Whoever asks one source to drain must not wait for the others.
  if (type == GST_QUERY_DRAIN) return true;
  return answer_context(query) || gst_pad_query_default(pad, GST_OBJECT(element()), query);
}

bool Batch::answer_longest_duration(GstQuery* query) {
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
bool Batch::answer_latency(GstQuery* query) {
  std::optional<GstClockTime> slowest;
  for (const Ref<GstPad>& pad : sink_pads())
    slowest = std::max(slowest, latency_if_live(BatchPad::of(pad.get())));
  const Lock lock(mutex_);
  // A timeout of centuries stands for none, and must not overflow the sum.
  const GstClockTime timeout = std::min<GstClockTime>(queue_.rules.timeout, G_MAXINT64 / 2);
  gst_query_set_latency(query, queue_.is_live, queue_.is_live ? slowest.value_or(0) + timeout : 0,
                        GST_CLOCK_TIME_NONE);
  return true;
}

std::optional<GstClockTime> Batch::latency_if_live(BatchPad& source) {
  const Ref query(gst_query_new_latency());
  if (!gst_pad_peer_query(source.pad, query.get())) return std::nullopt;
  gboolean is_live = FALSE;
  GstClockTime latency = 0;
  gst_query_parse_latency(query.get(), &is_live, &latency, nullptr);
  change([&] {
    source.state.is_live = is_live;
    queue_.is_live |= is_live != FALSE;
  });
  return is_live ? std::optional(latency) : std::nullopt;
}

bool register_batch(GstPlugin* plugin) { return ElementType<Batch>::register_in(plugin); }

}  // namespace cudatensor::gst
