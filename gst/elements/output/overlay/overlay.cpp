// cudaoverlay: its caps, and when a frame leaves. A Painter makes the picture.
#include "gst/core/caps.hpp"
#include "gst/core/identity.hpp"
#include "gst/core/meta.hpp"
#include "gst/elements/base/events.hpp"
#include "gst/elements/base/filter.hpp"
#include "gst/elements/base/model_queries.hpp"
#include "gst/elements/output/overlay/mosaic.hpp"
#include "gst/elements/output/overlay/pacer.hpp"
#include "gst/elements/output/overlay/settings.hpp"
#include "gst/elements/plugin.hpp"
#include "gst/elements/resize/outlet.hpp"

namespace cudatensor::gst {
namespace {

// Video at the rate nearest to 30 that downstream takes.
Ref<GstCaps> mosaic_rate_for(GstCaps* downstream) {
  const Ref any(gst_caps_from_string("video/x-raw(ANY),framerate=[1/3600,1000/1]"));
  const Ref<GstCaps> both = intersect(downstream, any.get());
  Ref rate(gst_caps_copy_nth(gst_caps_is_empty(both.get()) ? any.get() : both.get(), 0));
  gst_structure_fixate_field_nearest_fraction(gst_caps_get_structure(rate.get(), 0), "framerate",
                                              30, 1);
  return rate;
}

// Frames without timestamps count as 30 a second.
GstClockTime time_of(const Shot& shot) {
  const Slot& slot = shot.frame->slot;
  return std::max<int64_t>(slot.running_time.value_or(slot.frame * GST_SECOND / 30), 0);
}

class Overlay final : public ComputeFilter, public Configured<OverlaySettings> {
 public:
  static constexpr Description kDescription{
      "cudaoverlay", "GstCudaOverlay", "CUDA overlay and mosaic", "Filter/Editor/Video/Hardware",
      "Draws boxes, labels, tracks, zones, lines and counts on video, or on a mosaic of a frame "
      "batch's sources"};

  static void init_class(GstElementClass* klass) {
    add_pad_template(klass, "sink", GST_PAD_SINK, join({any_video_caps(), any_batch_caps()}));
    add_pad_template(klass, "src", GST_PAD_SRC, writable_video_caps(kWithCuda));
  }

  explicit Overlay(const Self& self) : ComputeFilter(self) {
    on_event<Overlay, &Overlay::handle_upstream>(source_pad_);
  }

  void start() override {
    ComputeFilter::start();
    state_ = std::make_unique<State>(element(), engine());
  }

  void play() override {
    pacer_.set_clock({Ref(gst_element_get_clock(element())), gst_element_get_base_time(element())});
  }

  void pause() override { pacer_.set_clock({}); }

  void stop() override {
    pacer_.stop();
    state_.reset();
    outlet_.reset();
    is_mosaic_ = false;
    ComputeFilter::stop();
  }

 private:
  ComputeSettings compute_settings() const override { return *settings(); }

  GstFlowReturn process(Input& input) override {
    State& state = *state_;
    if (settings() != state.given || gst_pad_check_reconfigure(source_pad_)) state.is_stale = true;
    if (state.is_stale) follow_settings();
    const std::optional<Objects> objects = input.objects();
    const std::vector<Shot> shots = shots_of(input, objects, state.blur ? &*state.blur : nullptr);
    if (state.blur && objects) doubt_blur(*objects);
    if (state.is_stale) negotiate(input, shots);
    if (!is_mosaic_) return push_annotated(input, shots.front());
    if (shots.empty()) return GST_FLOW_OK;
    if (!state.next) begin_mosaic(time_of(shots.front()));
    state.flow = GST_FLOW_ERROR;  // If it throws.
    return state.flow = state.is_live ? show_live(shots) : show_in_order(shots);
  }

  void follow_settings() {
    pacer_.stop();
    state_->given = settings();
    state_->blur = state_->given->blurred();
  }

  // A mistyped class would leave people in plain view.
  void doubt_blur(const Objects& objects) {
    const bool are_known =
        objects.labels || !std::ranges::all_of(objects.lists, std::ranges::empty);
    const auto stranger = state_->blur->stranger_to(objects.labels);
    if (are_known && stranger && std::exchange(state_->doubted, *stranger) != *stranger)
      warn(element(),
           concat("blur has \"", *stranger, "\", which is not among the objects' labels"));
  }

  void negotiate(const Input& input, const std::vector<Shot>& shots) {
    State& state = *state_;
    is_mosaic_ = input.is_batch();
    const Ref downstream(gst_pad_peer_query_caps(source_pad_, nullptr));
    const Ref caps =
        is_mosaic_ ? mosaic_rate_for(downstream.get()) : Ref(gst_pad_get_current_caps(sink_pad_));
    if (!caps) throw Flushing();
    if (!state.shape)
      state.shape = is_mosaic_ ? Frame{{.size = {1920, 1080}}} : view_of(shots.front());
    ResizeSettings wanted;
    wanted.width = state.given->width;
    wanted.height = state.given->height;
    wanted.keep_ratio = true;
    const OutputFormat format = choose_format(
        Output::video,
        {wanted, caps.get(), downstream.get(), *state.shape, 1, engine().stream().is_cuda()});
    outlet_.set_format(format, compute().cuda_context().get(), engine().max_memory());
    state.style = {format.size, state.given->columns, state.given->antialias,
                   static_cast<GstClockTime>(state.given->silent_seconds * GST_SECOND)};
    state.is_stale = false;
  }

  GstFlowReturn push_annotated(const Input& input, const Shot& shot) {
    Painter& painter = state_->painter;
    Job job(engine(), sink_pad_);
    VideoFrame video(outlet_.allocate_video(job), outlet_.format().video);
    const Rect whole = Rect::of(state_->style.size);
    if (painter.size() != whole.size()) painter.begin(whole.size(), {}, job);
    painter.paint(std::array{&shot}, {&whole, 1}, state_->style.antialias, job);
    painter.show_in(video, job);
    job.finish();
    copy_description(input.buffer(), video.buffer.get(), Kept::no_meta);
    stamp(video.buffer.get(), shot.frame->slot);
    return gst_pad_push(source_pad_, video.buffer.release());
  }

  // A mosaic of files follows the frames' times, and a live one the clock.

  void begin_mosaic(GstClockTime time) {
    const Ref query(gst_query_new_latency());
    gboolean is_live = FALSE;
    if (gst_pad_peer_query(sink_pad_, query.get()))
      gst_query_parse_latency(query.get(), &is_live, nullptr, nullptr);
    state_->is_live = is_live != FALSE;
    state_->next = state_->end = time;
    state_->live_flow = GST_FLOW_OK;
  }

  GstFlowReturn show_in_order(std::span<const Shot> shots) {
    State& state = *state_;
    while (!shots.empty()) {
      const GstFlowReturn flow = push_mosaics_until(time_of(shots.front()));
      if (flow != GST_FLOW_OK) return flow;
      size_t count = 0;
      for (; count < shots.size() && !is_due_before(time_of(shots[count])); ++count) {
        const GstClockTime duration = GST_BUFFER_DURATION(shots[count].frame->buffer.get());
        state.end =
            std::max({state.end, *state.next + period(),
                      time_of(shots[count]) + (GST_CLOCK_TIME_IS_VALID(duration) ? duration : 0)});
      }
      update_mosaic(shots.first(count));
      shots = shots.subspan(count);
    }
    return GST_FLOW_OK;
  }

  GstFlowReturn show_live(std::span<const Shot> shots) {
    pacer_.start(update_mosaic(shots), [this](GstClockTime now) {
      State& state = *state_;
      // A sink holds each frame for the latency. If it is slower still, frames are left out.
      if (now > *state.next + latency_ + GST_SECOND / 2) {
        const std::lock_guard lock(state.mutex);
        *state.next += (now - latency_ - *state.next) / period() * period();
      }
      state.live_flow = guard([&] { return push_mosaic(); });
      return state.live_flow == GST_FLOW_ERROR ? GST_CLOCK_TIME_NONE : *state.next;
    });
    return state_->live_flow;
  }

  // Returns the time of the frame that will show them.
  GstClockTime update_mosaic(std::span<const Shot> shots) {
    Job job(engine(), sink_pad_);
    const std::lock_guard lock(state_->mutex);
    state_->mosaic.update(shots, *state_->next, state_->style, job);
    job.finish();
    return *state_->next;
  }

  GstClockTime period() const {
    const GstVideoInfo& info = outlet_.format().video->info;
    return gst_util_uint64_scale_round(GST_SECOND, info.fps_d, info.fps_n);
  }

  // A frame goes into the mosaic whose time is nearest.
  bool is_due_before(GstClockTime time) const { return *state_->next + period() / 2 < time; }

  GstFlowReturn push_mosaics_until(GstClockTime time) {
    GstFlowReturn flow = GST_FLOW_OK;
    while (flow == GST_FLOW_OK && is_due_before(time)) flow = push_mosaic();
    return flow;
  }

  GstFlowReturn push_mosaic() {
    State& state = *state_;
    Job job(engine(), sink_pad_);
    VideoFrame video(outlet_.allocate_video(job), outlet_.format().video);
    std::unique_lock lock(state.mutex);
    GST_BUFFER_PTS(video.buffer.get()) = *state.next;
    GST_BUFFER_DURATION(video.buffer.get()) = period();
    state.mosaic.mark_silent(std::exchange(*state.next, *state.next + period()), state.style, job);
    state.painter.show_in(video, job);
    lock.unlock();
    job.finish();
    return gst_pad_push(source_pad_, video.buffer.release());
  }

  bool forward(Ref<GstEvent> event) override {
    State& state = *state_;
    const GstEventType type = GST_EVENT_TYPE(event.get());
    if (type == GST_EVENT_CAPS) return state.is_stale = true;
    if (const std::optional<int> source =
            is_mosaic_ ? parse_source_left(event.get()) : std::nullopt) {
      const std::lock_guard lock(state.mutex);
      state.mosaic.note_left(*source);
      return true;
    }
    if (is_mosaic_ && type == GST_EVENT_GAP) {
      GstClockTime time = 0;
      gst_event_parse_gap(event.get(), &time, nullptr);
      if (!state.next) return outlet_.forward(std::move(event));
      return state.is_live || push_mosaics_until(time) == GST_FLOW_OK;
    }
    if (type == GST_EVENT_EOS || type == GST_EVENT_FLUSH_STOP) {
      pacer_.stop();
      if (type == GST_EVENT_EOS && state.next && state.flow == GST_FLOW_OK)
        state.is_live ? push_mosaic() : push_mosaics_until(state.end);
      state.next.reset();
      state.mosaic.restart();
    }
    drain_at_end(event.get());
    return outlet_.forward(std::move(event));
  }

  bool handle_upstream(GstPad* pad, Ref<GstEvent> event) {
    // A slow display must not make the decoders drop what the model is to see.
    if (GST_EVENT_TYPE(event.get()) == GST_EVENT_QOS) return true;
    if (GST_EVENT_TYPE(event.get()) == GST_EVENT_LATENCY) {
      GstClockTime latency = 0;
      gst_event_parse_latency(event.get(), &latency);
      latency_ = latency;
    }
    return gst_pad_event_default(pad, GST_OBJECT(element()), event.release());
  }

  Ref<GstCaps> caps_of(GstPad* pad) override {
    if (pad == sink_pad_) return Ref(gst_pad_get_pad_template_caps(pad));
    return writable_video_caps(compute().may_have_cuda());
  }

  bool answer(GstPad* pad, GstQuery* query) override {
    Demands* demands = demands_in(query);
    if (demands != nullptr) demands->needs_frames = true;
    return demands == nullptr && ComputeFilter::answer(pad, query);
  }

  bool propose_allocation(GstQuery* query) override {
    propose_video_metas(query);
    compute().propose_pool(query, kHeldInputs);
    return true;
  }

  // The settings and the format change only while the pacer rests.
  struct State {
    State(GstElement* element, Engine& engine) : painter(element, engine) {}

    std::shared_ptr<const Settings> given;
    std::optional<ClassFilter> blur;
    std::string doubted;
    std::optional<Frame> shape;  // It gives the sides that nothing else does.
    Mosaic::Style style;
    bool is_stale = true;
    bool is_live = false;
    GstClockTime end = 0;              // Of the frames so far.
    GstFlowReturn flow = GST_FLOW_OK;  // Of the last batch.
    std::atomic<GstFlowReturn> live_flow = GST_FLOW_OK;

    std::mutex mutex;  // For the rest, while the pacer runs.
    Painter painter;
    Mosaic mosaic{painter};
    std::optional<GstClockTime> next;  // The time of the next mosaic.
  };

  std::unique_ptr<State> state_;
  bool is_mosaic_ = false;
  std::atomic<GstClockTime> latency_ = 0;
  ResizeOutlet outlet_{sink_pad_, source_pad_};
  Pacer pacer_;
};

}  // namespace

bool register_overlay(GstPlugin* plugin) { return ElementType<Overlay>::register_in(plugin); }

}  // namespace cudatensor::gst
