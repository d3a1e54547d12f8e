// A plain element with its own queue and task. On GstAggregator a slow consumer blocks live
// sources.
#include <algorithm>
#include <charconv>
#include <condition_variable>

#include "gst/cudatensor/caps.hpp"
#include "gst/cudatensor/meta.hpp"
#include "gst/elements/batch_pad.hpp"
#include "gst/elements/batch_queue.hpp"
#include "gst/elements/compute.hpp"
#include "gst/elements/plugin.hpp"
#include "tensor/trace.hpp"

namespace cudatensor::gst {
namespace {

struct BatchSettings : ComputeSettings {
  int batch_size = 0;

  static void describe(PropertyTable<BatchSettings>& table) {
    ComputeSettings::describe(table);
    table.fixed_while_running();
    table.add("batch-size", &BatchSettings::batch_size,
              "The most frames in a batch, up to 1024 (0: the number of pads when the first frame "
              "arrives)");
  }
};

class Batch final : public ComputeElement, public Configured<BatchSettings> {
 public:
  static constexpr Description kDescription{
      "cudabatch", "GstCudaBatch", "CUDA frame batcher", "Muxer/Video/Hardware",
      "Uploads the frames of several video streams, each with its own size and format, and gathers "
      "them into batches in order of running time"};

  static void init_class(GstElementClass* klass) {
    gst_element_class_add_pad_template(
        klass, gst_pad_template_new_with_gtype("sink_%u", GST_PAD_SINK, GST_PAD_REQUEST,
                                               any_video_caps().get(), BatchPad::type()));
    add_pad_template(klass, "src", GST_PAD_SRC, any_batch_caps());
    klass->request_new_pad = [](GstElement* element, GstPadTemplate*, const gchar* name,
                                const GstCaps*) {
      Batch& batch = ElementType<Batch>::of(element);
      GstPad* pad = nullptr;
      batch.guard([&] { pad = batch.add_source(name); });
      return pad;
    };
    klass->release_pad = [](GstElement* element, GstPad* pad) {
      ElementType<Batch>::of(element).remove_source(pad);
    };
  }

  static void add_interfaces(GType type) { BatchPad::add_child_proxy(type); }

  explicit Batch(const Self& self) : ComputeElement(self), source_pad_(make_pad("src")) {
    on_event<Batch, &Batch::handle_upstream>(source_pad_);
    on_query<Batch, &Batch::answer>(source_pad_);
    gst_pad_set_activatemode_function(
        source_pad_, [](GstPad* pad, GstObject*, GstPadMode mode, gboolean active) -> gboolean {
          return mode == GST_PAD_MODE_PUSH && owner_of<Batch>(pad).set_running(active);
        });
    gst_element_add_pad(element(), source_pad_);
  }

  void start() override {
    const int size = settings()->batch_size;
    require(size >= 0 && size <= kMaxSlots, "batch-size is ", size,
            "; it must be from 0 to the limit of ", kMaxSlots);
    ComputeElement::start();
    const std::lock_guard lock(mutex_);
    state_ = {.batch_size = size};
    for (const auto& [id, source] : sources_) {
      source->input = InputStream(source->pad, id);
      source->awaits_flush = false;
    }
  }

  void stop() override {
    {
      const std::lock_guard lock(mutex_);
      queue_.clear();
    }
    ComputeElement::stop();
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  ComputeSettings compute_settings() const override { return *settings(); }

  // Pads.

  GstPad* add_source(const char* name) {
    Lock lock(mutex_);
    require(sources_.size() < kMaxSlots, "there are more sources than the limit of ", kMaxSlots);
    int id = 0;
    if (name != nullptr && std::string_view(name) != "sink_%u") {
      const std::string_view digits = std::string_view(name).substr(std::strlen("sink_"));
      const bool is_number = std::from_chars(digits.begin(), digits.end(), id).ec == std::errc();
      if (!is_number || id < 0 || sources_.contains(id)) return nullptr;
    }
    while (sources_.contains(id)) ++id;

    GstPad* pad = make_pad("sink_%u", concat("sink_", id).c_str());
    BatchPad& source = BatchPad::of(pad);
    source.id = id;
    source.input = InputStream(pad, id);
    sources_[id] = &source;
    queue_.add_source(id);
    lock.unlock();

    on_buffer<Batch, &Batch::chain>(pad);
    on_event<Batch, &Batch::handle>(pad);
    on_query<Batch, &Batch::answer>(pad);
    gst_pad_set_activatemode_function(
        pad, [](GstPad* own, GstObject*, GstPadMode mode, gboolean active) -> gboolean {
          owner_of<Batch>(own).change([&] { BatchPad::of(own).flushing = !active; });
          return mode == GST_PAD_MODE_PUSH;
        });
    gst_element_add_pad(element(), pad);
    gst_child_proxy_child_added(GST_CHILD_PROXY(element()), G_OBJECT(pad), GST_OBJECT_NAME(pad));
    return pad;
  }

  void remove_source(GstPad* pad) {
    gst_pad_set_active(pad, FALSE);
    change([&] {
      sources_.erase(BatchPad::of(pad).id);
      queue_.remove_source(BatchPad::of(pad).id);
    });
    gst_child_proxy_child_removed(GST_CHILD_PROXY(element()), G_OBJECT(pad), GST_OBJECT_NAME(pad));
    gst_element_remove_pad(element(), pad);
    end_flush_if_due();
  }

  bool answer(GstPad* pad, GstQuery* query) {
    if (GST_QUERY_TYPE(query) == GST_QUERY_ALLOCATION && pad != source_pad_) {
      propose_video_metas(query);
      propose_pool(query, 0);
      return true;
    }
    if (GST_QUERY_TYPE(query) == GST_QUERY_DURATION && pad == source_pad_)
      return answer_longest_duration(query);
    // Whoever asks one source to drain must not wait for the others.
    if (GST_QUERY_TYPE(query) == GST_QUERY_DRAIN) return true;
    return answer_context(query) || gst_pad_query_default(pad, GST_OBJECT(element()), query);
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

  std::vector<Ref<GstPad>> sink_pads() {
    const std::lock_guard lock(mutex_);
    std::vector<Ref<GstPad>> pads;
    pads.reserve(sources_.size());
    for (const auto& [id, source] : sources_) pads.push_back(Ref<GstPad>::share(source->pad));
    return pads;
  }

  // Each source's thread.

  GstFlowReturn chain(GstPad* pad, Ref<GstBuffer> buffer) {
    BatchPad& source = BatchPad::of(pad);
    BatchQueue::Entry entry{source.input.running_time(GST_BUFFER_PTS(buffer.get())),
                            GST_BUFFER_DURATION(buffer.get())};
    if (!is_gap(buffer.get())) {
      source.input.set_name(source.settings()->source_name);
      entry.frame = source.input.receive(std::move(buffer)).frames().front();
    }
    return enqueue(source, std::move(entry));
  }

  GstFlowReturn enqueue(BatchPad& source, BatchQueue::Entry entry) {
    Lock lock(mutex_);
    if (entry.frame && state_.batch_size == 0)
      state_.batch_size = static_cast<int>(sources_.size());
    // Without this much, a small max-memory would keep a batch from ever filling.
    engine().outputs().guarantee_leases(2 * state_.batch_size +
                                        sources_.size() * BatchQueue::kDepth);
    changed_.wait(lock, [&] {
      return source.flushing || state_.flow != GST_FLOW_OK || queue_.has_room(source.id);
    });
    if (source.flushing) return GST_FLOW_FLUSHING;
    if (state_.flow != GST_FLOW_OK) return state_.flow;

    if (entry.frame) {
      lock.unlock();
      entry.frame = keep(source.pad, std::move(*entry.frame));
      lock.lock();
    }
    queue_.push(source.id, std::move(entry));
    changed_.notify_all();
    return GST_FLOW_OK;
  }

  // The frame itself where that costs nothing; otherwise a copy on our device.
  VideoFrame keep(GstPad* pad, VideoFrame frame) {
    if (engine().can_read_in_place(frame) && !frame.is_from_bounded_pool()) return frame;
    const TraceRange range("cudabatch");
    Job job(engine(), pad);
    VideoFrame copy = job.copy(frame);
    job.finish();
    return copy;
  }

  bool handle(GstPad* pad, Ref<GstEvent> event) {
    BatchPad& source = BatchPad::of(pad);
    if (GST_EVENT_IS_SERIALIZED(event.get())) source.input.follow(event.get());
    switch (GST_EVENT_TYPE(event.get())) {
      case GST_EVENT_FLUSH_START: begin_flush(source, std::move(event)); break;
      case GST_EVENT_FLUSH_STOP:
        change([&] {
          queue_.flush_source(source.id);
          source.flushing = source.awaits_flush = false;
        });
        end_flush_if_due();
        break;
      case GST_EVENT_STREAM_START: change([&] { queue_.set_ended(source.id, false); }); break;
      case GST_EVENT_EOS: change([&] { queue_.set_ended(source.id, true); }); break;
      case GST_EVENT_SEGMENT:
        change([&] {
          if (state_.needs_segment) state_.stream_time = source.input.segment().time;
        });
        break;
      case GST_EVENT_GAP: {
        GstClockTime time = 0;
        GstClockTime duration = 0;
        gst_event_parse_gap(event.get(), &time, &duration);
        enqueue(source, {source.input.running_time(time), duration});
        break;
      }
      default: break;
    }
    return true;
  }

  // Seeking. Downstream sees one flush, from the first source's start to the last one's end. A
  // flush of some sources alone only drops what they have queued.

  bool handle_upstream(GstPad* pad, Ref<GstEvent> event) {
    if (GST_EVENT_TYPE(event.get()) != GST_EVENT_SEEK)
      return gst_pad_event_default(pad, GST_OBJECT(element()), event.release());
    GstSeekFlags flags{};
    gst_event_parse_seek(event.get(), nullptr, nullptr, &flags, nullptr, nullptr, nullptr, nullptr);
    const std::vector<Ref<GstPad>> pads = sink_pads();
    bool is_repeat = false;
    change([&] {
      // Each sink downstream sends its own copy of a seek.
      is_repeat = std::exchange(state_.seek_seqnum, gst_event_get_seqnum(event.get())) ==
                  gst_event_get_seqnum(event.get());
      for (const auto& sink : pads)
        BatchPad::of(sink.get()).awaits_flush = !is_repeat && (flags & GST_SEEK_FLAG_FLUSH) != 0;
    });
    if (is_repeat) return true;

    bool any_sought = false;
    for (const Ref<GstPad>& sink : pads) {
      any_sought |= gst_pad_push_event(sink.get(), Ref(event).release()) != FALSE;
      change([&] { BatchPad::of(sink.get()).awaits_flush = false; });
    }
    end_flush_if_due();
    return any_sought;
  }

  void begin_flush(BatchPad& source, Ref<GstEvent> event) {
    const std::lock_guard one_at_a_time(flush_mutex_);
    bool reaches_downstream = false;
    change([&] {
      source.flushing = true;
      const bool all_flush = std::all_of(sources_.begin(), sources_.end(),
                                         [](const auto& item) { return item.second->flushing; });
      reaches_downstream =
          !state_.flush && (source.awaits_flush || all_flush || state_.flow != GST_FLOW_OK);
      if (!reaches_downstream) return;
      state_.flush = gst_event_get_seqnum(event.get());
      state_.needs_segment = true;
    });
    if (!reaches_downstream) return;
    gst_pad_push_event(source_pad_, event.release());
    gst_pad_pause_task(source_pad_);
    change([&] {
      state_.flow = GST_FLOW_OK;
      queue_.restart();
    });
  }

  void end_flush_if_due() {
    const std::lock_guard one_at_a_time(flush_mutex_);
    Lock lock(mutex_);
    const auto is_flushing = [](const auto& item) {
      return item.second->flushing || item.second->awaits_flush;
    };
    if (!state_.flush || std::any_of(sources_.begin(), sources_.end(), is_flushing)) return;
    state_.seqnum = *std::exchange(state_.flush, std::nullopt);
    lock.unlock();
    push_event(gst_event_new_flush_stop(TRUE));
    start_task();
  }

  // The task.

  bool set_running(bool running) {
    change([&] { state_.flow = running ? GST_FLOW_OK : GST_FLOW_FLUSHING; });
    return running ? start_task() : gst_pad_stop_task(source_pad_);
  }

  bool start_task() {
    const auto step = [](gpointer self) {
      Batch& batch = *static_cast<Batch*>(self);
      const GstFlowReturn flow = batch.guard([&] { return batch.push_next(); });
      if (flow != GST_FLOW_OK) batch.pause_task(flow);
    };
    return gst_pad_start_task(source_pad_, step, this, nullptr);
  }

  GstFlowReturn push_next() {
    Lock lock(mutex_);
    std::optional<BatchQueue::Batch> batch;
    for (;;) {
      if (state_.flush || state_.flow != GST_FLOW_OK) return GST_FLOW_FLUSHING;
      batch = queue_.pop(std::max(state_.batch_size, 1));
      changed_.notify_all();
      if (batch || queue_.is_finished()) break;
      changed_.wait(lock);
    }
    const bool needs_segment = std::exchange(state_.needs_segment, false);
    const int size = state_.batch_size > 0 ? state_.batch_size : static_cast<int>(sources_.size());
    const GstClockTime stream_time = state_.stream_time;
    lock.unlock();

    if (needs_segment) begin_segment(size, stream_time);
    if (!batch) return GST_FLOW_EOS;
    GST_CAT_LOG_OBJECT(category(), element(), "pushing %zu frames", batch->frames.size());
    Ref<GstBuffer> buffer = make_batch_buffer(std::move(batch->frames));
    GST_BUFFER_PTS(buffer.get()) = batch->time;
    GST_BUFFER_DURATION(buffer.get()) = batch->duration;
    if (needs_segment) GST_BUFFER_FLAG_SET(buffer.get(), GST_BUFFER_FLAG_DISCONT);
    return gst_pad_push(source_pad_, buffer.release());
  }

  // Batches are stamped in running time.
  void begin_segment(int batch_size, GstClockTime stream_time) {
    if (!Ref(gst_pad_get_sticky_event(source_pad_, GST_EVENT_STREAM_START, 0))) {
      GstEvent* start = gst_event_new_stream_start(concat("cudabatch-", g_random_int()).c_str());
      gst_event_set_group_id(start, gst_util_group_id_next());
      gst_pad_push_event(source_pad_, start);
    }
    gst_pad_push_event(source_pad_, gst_event_new_caps(batch_caps(batch_size).get()));
    GstSegment segment;
    gst_segment_init(&segment, GST_FORMAT_TIME);
    segment.time = stream_time;
    push_event(gst_event_new_segment(&segment));
  }

  void pause_task(GstFlowReturn flow) {
    GST_CAT_DEBUG_OBJECT(category(), element(), "pausing: %s", gst_flow_get_name(flow));
    gst_pad_pause_task(source_pad_);
    if (flow == GST_FLOW_FLUSHING) return;
    change([&] {
      if (state_.flow == GST_FLOW_OK) state_.flow = flow;
    });
    if (flow == GST_FLOW_EOS) {
      guard([&] { engine().drain(); });
    } else if (flow != GST_FLOW_ERROR) {
      // The sources may all have ended, and then no one else would say so.
      GST_ELEMENT_FLOW_ERROR(element(), flow);
    }
    push_event(gst_event_new_eos());
  }

  void push_event(GstEvent* event) {
    gst_event_set_seqnum(event, state_.seqnum);
    gst_pad_push_event(source_pad_, event);
  }

  template <class Edit>
  void change(const Edit& edit) {
    const std::lock_guard lock(mutex_);
    edit();
    changed_.notify_all();
  }

  GstPad* const source_pad_;

  std::mutex flush_mutex_;  // Taken before mutex_.
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<int, BatchPad*> sources_;
  BatchQueue queue_;
  struct State {
    int batch_size = 0;
    GstFlowReturn flow = GST_FLOW_FLUSHING;  // What the sources are told.
    std::optional<guint32> flush;  // The sequence number of a flush that downstream is in.
    guint32 seek_seqnum = GST_SEQNUM_INVALID;
    guint32 seqnum = gst_util_seqnum_next();  // Changes only while the task is paused.
    bool needs_segment = true;
    GstClockTime stream_time = 0;
  } state_;
};

}  // namespace

bool register_batch(GstPlugin* plugin) { return ElementType<Batch>::register_in(plugin); }

}  // namespace cudatensor::gst
