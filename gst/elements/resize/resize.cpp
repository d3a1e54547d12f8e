#include <bit>

#include "gst/core/caps.hpp"
#include "gst/core/identity.hpp"
#include "gst/core/meta.hpp"
#include "gst/elements/base/events.hpp"
#include "gst/elements/base/filter.hpp"
#include "gst/elements/plugin.hpp"
#include "gst/elements/resize/demands.hpp"
#include "gst/elements/resize/outlet.hpp"
#include "gst/elements/resize/views.hpp"

namespace cudatensor::gst {
namespace {

class Resize final : public ComputeFilter, public Configured<ResizeSettings> {
 public:
  static constexpr Description kDescription{"cudaresize", "GstCudaResize", "CUDA resize to tensor",
                                            "Filter/Converter/Video/Scaler/Hardware",
                                            "Crops, turns, resizes, pads and normalises video or a "
                                            "frame batch into a model's input tensor, "
                                            "or into video, in one kernel launch"};

  static void init_class(GstElementClass* klass) {
    add_pad_template(klass, "sink", GST_PAD_SINK, join({any_video_caps(), any_batch_caps()}));
    add_pad_template(klass, "src", GST_PAD_SRC,
                     join({any_tensor_caps(), any_video_caps(), any_batch_caps()}));
  }

  static void add_interfaces(GType type) {
    const GInterfaceInfo only_a_property{};
    g_type_add_interface_static(type, GST_TYPE_VIDEO_DIRECTION, &only_a_property);
  }

  using ComputeFilter::ComputeFilter;

  void stop() override {
    state_ = {};
    outlet_.reset();
    ComputeFilter::stop();
  }

 private:
  ComputeSettings compute_settings() const override { return *settings(); }

  GstFlowReturn process(Input& input) override {
    follow_settings();
    const std::optional<Objects> objects = recipe().regions ? input.objects() : std::nullopt;
    const std::vector<SlotView> views = slot_views(input.frames(), objects, recipe());
    if (objects) prepare_for(*objects, views.size());
    if (recipe().regions) {
      warn_of_unit_boxes(element(), views, [](const SlotView& view) {
        const Rect& rect = view.region->rect;
        return std::pair(int64_t{rect.x} + rect.width, int64_t{rect.y} + rect.height);
      });
    }
    if (!state_.recipe.settings().tone_map_is_set) warn_of_hdr(input);
    if (state_.input_changed) negotiate(input);
    switch (outlet_.format().kind) {
      case Output::video: return push_video(input, views.front());
      case Output::attach: return push_attached(input, views);
      default: return recipe().regions ? push_regions(input, views) : push_tensor(input, views);
    }
  }

  void follow_settings() {
    auto given = settings();
    if (!gst_pad_check_reconfigure(source_pad_) && given == state_.given) return;
    state_.given = nullptr;
    const Ref downstream(gst_pad_peer_query_caps(source_pad_, nullptr));
    state_.recipe.update(std::make_shared<const Settings>(
                             meeting(query_demands(source_pad_), *given, downstream.get())),
                         ResizeRecipe::from);
    state_.given = std::move(given);
    state_.input_changed = true;
  }

  void warn_of_hdr(const Input& input) {
    const auto is_hdr = [](const VideoFrame& frame) {
      return frame.format->color.transfer != Transfer::sdr;
    };
    const auto frame = std::ranges::find_if(input.frames(), is_hdr);
    if (frame == input.frames().end() || !is_first_warning(element(), "cudatensor-hdr")) return;
    warn(element(),
         concat(frame->slot.name ? *frame->slot.name : concat("source ", frame->slot.source),
                " is HDR, which looks washed out to a model; set tone-map=true, or "
                "tone-map=false to keep its values without this warning"));
  }

  void prepare_for(const Objects& objects, size_t views) {
    const int before = region_slots();
    const auto needed = static_cast<int>(std::bit_ceil(std::min<size_t>(views, kMaxSlots)));
    state_.grown_slots = std::max(state_.grown_slots, needed);
    state_.input_changed |= region_slots() != before;

    const bool are_known =
        objects.labels || !std::ranges::all_of(objects.lists, std::ranges::empty);
    const auto stranger = recipe().regions->classes.stranger_to(objects.labels);
    if (!are_known || !stranger || std::exchange(state_.has_warned_of_class, true)) return;
    warn(element(),
         concat("roi-classes has \"", *stranger, "\", which is not among the objects' labels"));
  }

  GstFlowReturn push_tensor(const Input& input, std::span<const SlotView> views) {
    Ref<GstBuffer> buffer = make_tensor_buffer(make_image(views));
    copy_description(input.buffer(), buffer.get(), Kept::general_meta);
    detach(buffer.get(), state_.recipe.settings().tensor_id);
    return gst_pad_push(source_pad_, buffer.release());
  }

  // In as many buffers as they need. Each says which frames it stands for, and has their objects.
  GstFlowReturn push_regions(const Input& input, std::span<const SlotView> views) {
    const SlotTable all = input.frame_slots();
    const bool carries_objects = has_objects(input.buffer());
    if (views.empty() && !carries_objects) {
      forward(make_no_regions(all));
      return skip(input.buffer());
    }
    auto first = all->begin();
    GstFlowReturn flow = GST_FLOW_OK;
    do {
      const std::span<const SlotView> own = views.first(std::min(views.size(), slots()));
      views = views.subspan(own.size());
      const bool continues = !views.empty() && views.front().frame == own.back().frame;
      const auto end = views.empty()
                           ? all->end()
                           : all->begin() + (own.back().frame - input.frames().data()) + 1;
      Ref<GstBuffer> buffer = make_tensor_buffer(make_image(own));
      copy_description(input.buffer(), buffer.get(), Kept::no_meta);
      set_cut(buffer.get(), {make_table({first, end}), continues});
      first = continues ? end - 1 : end;
      for (const SharedTensor& tensor : attached_tensors(input.buffer())) {
        if (carries_objects && is_part_of_objects(tensor.name)) attach(buffer.get(), tensor);
      }
      flow = gst_pad_push(source_pad_, buffer.release());
    } while (!views.empty() && flow == GST_FLOW_OK);
    return flow;
  }

  GstFlowReturn push_attached(Input& input, std::span<const SlotView> views) {
    if (views.size() > slots() && !std::exchange(state_.has_warned_of_excess, true)) {
      GST_ELEMENT_WARNING(
          element(), STREAM, FAILED,
          ("a buffer has %zu regions, and those past %s%zu are dropped", views.size(),
           slots() == kMaxSlots ? "the limit of " : "max-rois=", slots()),
          (nullptr));
    }
    SharedTensor image = make_image(views.first(std::min(views.size(), slots())));
    Ref<GstBuffer> buffer = std::move(input).pass_on();
    attach(buffer.get(), std::move(image));
    return gst_pad_push(source_pad_, buffer.release());
  }

  SharedTensor make_image(std::span<const SlotView> views) {
    const OutputFormat& output = outlet_.format();
    auto records = std::make_shared<std::vector<Slot>>();
    records->reserve(views.size());
    for (const SlotView& view : views)
      records->push_back(view.record(output.size, recipe().options.fit));

    Job job(engine(), sink_pad_);
    SharedTensor image{.name = state_.recipe.settings().tensor_id,
                       .type = output.tensor,
                       .storage = job.allocate_output(output.tensor.bytes()),
                       .slots = records,
                       .image = recipe().image};
    resize(read_views(views, job), image.image->as_nchw(image.view()), recipe().options,
           job.stream());
    job.finish();
    return image;
  }

  GstFlowReturn push_video(const Input& input, const SlotView& view) {
    Job job(engine(), sink_pad_);
    VideoFrame video(outlet_.allocate_video(job), outlet_.format().video);
    resize(read_views({&view, 1}, job).front(), job.write(video), recipe().options, job.stream());
    job.finish();
    copy_description(input.buffer(), video.buffer.get(), Kept::general_meta);
    stamp(video.buffer.get(), view.frame->slot);
    return gst_pad_push(source_pad_, video.buffer.release());
  }

  // The caps wait for a buffer: the size may depend on its crop meta, and on the orientation tag,
  // which comes after the caps.
  void negotiate(const Input& input) {
    state_.input_changed = true;
    const Settings& settings = state_.recipe.settings();
    if (!state_.first_frame) state_.first_frame = whole_view(input.frames().front(), recipe()).view;
    const Ref input_caps(gst_pad_get_current_caps(sink_pad_));
    if (!input_caps) throw Flushing();
    const Ref downstream(gst_pad_peer_query_caps(source_pad_, nullptr));
    const OutputFormat format = choose_format(
        choose_output(settings, downstream.get(), input.is_batch()),
        {settings, input_caps.get(), downstream.get(), *state_.first_frame,
         settings.rois ? region_slots() : input.capacity(), engine().stream().is_cuda()});
    GST_CAT_INFO_OBJECT(category(), element(), "output is %" GST_PTR_FORMAT, format.caps.get());
    outlet_.set_format(format, compute().cuda_context().get(), engine().max_memory());
    state_.input_changed = false;
  }

  bool forward(Ref<GstEvent> event) override {
    if (GST_EVENT_TYPE(event.get()) == GST_EVENT_CAPS) return state_.input_changed = true;
    drain_at_end(event.get());
    return outlet_.forward(std::move(event));
  }

  Ref<GstCaps> caps_of(GstPad* pad) override {
    const Output output = settings()->output;
    if (output == Output::attach) return Filter::caps_of(pad);
    if (pad == sink_pad_) return Ref(gst_pad_get_pad_template_caps(pad));
    if (output == Output::tensor) return any_tensor_caps();
    Ref<GstCaps> video = writable_video_caps(compute().may_have_cuda());
    if (output == Output::video) return video;
    return join(
        {any_tensor_caps(), video, settings()->rois ? any_stream_caps() : any_batch_caps()});
  }

  bool answer(GstPad* pad, GstQuery* query) override {
    if (demands_in(query) != nullptr) return false;
    Forecast* forecast = forecast_in(query);
    if (forecast == nullptr) return ComputeFilter::answer(pad, query);
    const auto own = settings();
    *forecast = {own->rois ? own->max_rois : query_forecast(sink_pad_).slots,
                 {own->width, own->height}};
    return true;
  }

  bool propose_allocation(GstQuery* query) override {
    const Ref downstream(gst_pad_peer_query_caps(source_pad_, nullptr));
    const Demands of_frames{query_demands(source_pad_).needs_frames};
    const Settings own = meeting(of_frames, *settings(), downstream.get());
    if (choose_output(own, downstream.get(), false) != Output::attach) {
      propose_video_metas(query);
      compute().propose_pool(query, kHeldInputs);
      return true;
    }
    // The input goes on, so downstream has a say, for which it needs the caps.
    if (const Ref caps{gst_pad_get_current_caps(sink_pad_)})
      gst_pad_push_event(source_pad_, gst_event_new_caps(caps.get()));
    return ComputeFilter::propose_allocation(query);
  }

  const ResizeRecipe& recipe() const { return state_.recipe.value(); }
  int region_slots() const {
    const Settings& settings = state_.recipe.settings();
    return std::max(settings.max_rois, settings.max_rois_is_set ? 0 : state_.grown_slots);
  }
  size_t slots() const { return outlet_.format().tensor.shape[0]; }

  struct State {
    std::shared_ptr<const Settings> given;
    Derived<Settings, ResizeRecipe> recipe;  // Of those, as downstream needs them.
    std::optional<Frame> first_frame;
    bool input_changed = true;
    int grown_slots = 0;
    bool has_warned_of_excess = false;
    bool has_warned_of_class = false;
  } state_;
  ResizeOutlet outlet_{sink_pad_, source_pad_};
};

}  // namespace

bool register_resize(GstPlugin* plugin) { return ElementType<Resize>::register_in(plugin); }

}  // namespace cudatensor::gst
