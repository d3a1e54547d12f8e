#include <algorithm>
#include <map>

#include "gst/core/caps.hpp"
#include "gst/elements/base/compute.hpp"
#include "gst/elements/base/events.hpp"
#include "gst/elements/base/model_queries.hpp"
#include "gst/elements/batch/request_pad.hpp"
#include "gst/elements/batch/unbatch/stream.hpp"
#include "gst/elements/batch/unbatch/tensors.hpp"
#include "gst/elements/plugin.hpp"
#include "tensor/trace.hpp"

namespace cudatensor::gst {
namespace {

struct UnbatchSettings : ComputeSettings {
  bool export_meta = false;

  static void describe(PropertyTable<UnbatchSettings>& table) {
    ComputeSettings::describe(table);
    table.add("export-meta", &UnbatchSettings::export_meta,
              "Also put each frame's objects on it as upstream's metas, which waits for the GPU");
  }
};

class Unbatch final : public ComputeElement, public Configured<UnbatchSettings> {
 public:
  static constexpr Description kDescription{
      "cudaunbatch", "GstCudaUnbatch", "CUDA frame unbatcher", "Demuxer/Video/Hardware",
      "Gives each source's frames in a frame batch back as a video stream, with their regions and "
      "their own rows of each attached tensor"};

  static void init_class(GstElementClass* klass) {
    add_pad_template(klass, "sink", GST_PAD_SINK, any_batch_caps());
    gst_element_class_add_pad_template(
        klass,
        gst_pad_template_new("src_%u", GST_PAD_SRC, GST_PAD_REQUEST, any_video_caps().get()));
    klass->request_new_pad = [](GstElement* element, GstPadTemplate*, const gchar* name,
                                const GstCaps*) {
      Unbatch& unbatch = ElementType<Unbatch>::of(element);
      GstPad* pad = nullptr;
      unbatch.guard([&] { pad = unbatch.add_stream(name); });
      return pad;
    };
    klass->release_pad = [](GstElement* element, GstPad* pad) {
      Unbatch& unbatch = ElementType<Unbatch>::of(element);
      unbatch.guard([&] { unbatch.remove_stream(pad); });
    };
  }

  explicit Unbatch(const Self& self)
      : ComputeElement(self), sink_pad_(make_pad("sink")), input_(sink_pad_) {
    on_buffer<Unbatch, &Unbatch::chain>(sink_pad_);
    on_event<Unbatch, &Unbatch::handle>(sink_pad_);
    on_query<Unbatch, &Unbatch::answer>(sink_pad_);
    gst_element_add_pad(element(), sink_pad_);
  }

  void start() override {
    ComputeElement::start();
    input_ = InputStream(sink_pad_);
    shared_ = {&engine(), compute().cuda_context()};
  }

  void stop() override {
    reset_streams();
    shared_ = {};
    ComputeElement::stop();
  }

 private:
  using Streams = std::map<int, std::shared_ptr<UnbatchStream>>;

  ComputeSettings compute_settings() const override { return *settings(); }

  // Pads.

  GstPad* add_stream(const char* name) {
    std::unique_lock lock(mutex_);
    const std::optional<int> id = requested_id(name, streams_);
    if (!id) return nullptr;
    GstPad* pad = make_pad("src_%u", concat("src_", *id).c_str());
    on_event<Unbatch, &Unbatch::handle_upstream>(pad);
    on_query<Unbatch, &Unbatch::answer>(pad);
    streams_[*id] = std::make_shared<UnbatchStream>(pad, *id, shared_);
    lock.unlock();
    gst_element_add_pad(element(), pad);
    return pad;
  }

  void remove_stream(GstPad* pad) {
    const auto kept = Ref<GstPad>::share(pad);
    // Unlinked first: deactivating drops the pad's events, which a push under way has yet to send.
    if (const Ref peer{gst_pad_get_peer(pad)}) gst_pad_unlink(pad, peer.get());
    gst_pad_set_active(pad, FALSE);
    gst_element_remove_pad(element(), pad);
    const std::lock_guard lock(mutex_);
    std::erase_if(streams_, [&](const auto& item) { return item.second->pad() == pad; });
  }

  // A snapshot, so that pads can come and go while a push blocks.
  Streams streams() const {
    const std::lock_guard lock(mutex_);
    return streams_;
  }

  bool answer(GstPad* pad, GstQuery* query) {
    // Any one of the sources might answer.
    if (GST_QUERY_TYPE(query) == GST_QUERY_URI) return false;
    if (forecast_in(query) != nullptr) return true;
    return compute().answer_context(query) ||
           gst_pad_query_default(pad, GST_OBJECT(element()), query);
  }

  bool handle_upstream(GstPad* /*pad*/, Ref<GstEvent> event) {
    // These concern one stream, and upstream would apply them to all.
    const GstEventType type = GST_EVENT_TYPE(event.get());
    if (type == GST_EVENT_QOS || type == GST_EVENT_RECONFIGURE) return true;
    return gst_pad_push_event(sink_pad_, event.release());
  }

  // The streaming thread.

  GstFlowReturn chain(GstPad* /*pad*/, Ref<GstBuffer> buffer) {
    const GstClockTime pts = GST_BUFFER_PTS(buffer.get());
    if (is_gap(buffer.get())) {
      catch_up(streams(), pts);
      return GST_FLOW_OK;
    }
    const TraceRange range("cudaunbatch");
    const Input batch = input_.receive(std::move(buffer));
    const Streams all = streams();
    Streams absent = all;
    // Each pad gets something before any gets a second frame, which may block until all sinks have
    // prerolled.
    std::vector<size_t> first;
    std::vector<size_t> later;
    for (size_t i = 0; i < batch.frames().size(); ++i) {
      const int source = batch.frames()[i].slot.source;
      if (all.contains(source)) (absent.erase(source) > 0 ? first : later).push_back(i);
    }
    catch_up(absent, pts);
    first.insert(first.end(), later.begin(), later.end());
    for (const size_t i : first) {
      const GstFlowReturn flow = push(*all.at(batch.frames()[i].slot.source), batch, i);
      if (flow <= GST_FLOW_NOT_NEGOTIATED) return flow;
    }
    return have_ended(all) ? GST_FLOW_EOS : GST_FLOW_OK;
  }

  GstFlowReturn push(UnbatchStream& stream, const Input& batch, size_t index) {
    const GstFlowReturn flow = guard([&] {
      std::vector<SharedTensor> tensors = tensors_of_frame(batch, index);
      const bool exports =
          settings()->export_meta || std::ranges::any_of(tensors, &SharedTensor::asks_for_export);
      return stream.push(batch.frames()[index], std::move(tensors), exports);
    });
    GST_CAT_LOG_OBJECT(category(), stream.pad(), "pushed a frame: %s", gst_flow_get_name(flow));
    return flow;
  }

  static bool have_ended(const Streams& streams) {
    return !streams.empty() && std::all_of(streams.begin(), streams.end(), [](const auto& item) {
      return gst_pad_get_last_flow_return(item.second->pad()) == GST_FLOW_EOS;
    });
  }

  void catch_up(const Streams& streams, GstClockTime pts) {
    const GstClockTime time = input_.arrivals().running_time(pts);
    for (const auto& [id, stream] : streams)
      stream->catch_up(GST_CLOCK_TIME_IS_VALID(time) ? time : 0);
  }

  void reset_streams() {
    for (const auto& [id, stream] : streams()) stream->reset();
  }

  bool handle(GstPad* pad, Ref<GstEvent> event) {
    const GstEventType type = GST_EVENT_TYPE(event.get());
    if (GST_EVENT_IS_SERIALIZED(event.get())) input_.follow(event.get());
    if (!GST_EVENT_IS_SERIALIZED(event.get()) || type == GST_EVENT_FLUSH_STOP) {
      gst_pad_event_default(pad, GST_OBJECT(element()), event.release());
      return true;
    }
    switch (type) {
      // Each stream has its own.
      case GST_EVENT_STREAM_START:
      case GST_EVENT_CAPS:
      case GST_EVENT_TAG: break;
      case GST_EVENT_SEGMENT:
        shared_.seqnum = gst_event_get_seqnum(event.get());
        shared_.stream_time = input_.arrivals().segment().time;
        reset_streams();
        break;
      case GST_EVENT_GAP: {
        GstClockTime pts = 0;
        gst_event_parse_gap(event.get(), &pts, nullptr);
        catch_up(streams(), pts);
        break;
      }
      case GST_EVENT_EOS: engine().drain(); [[fallthrough]];
      default:
        for (const auto& [id, stream] : streams()) {
          if (parse_source_left(event.get()).value_or(id) == id) stream->forward(event);
        }
    }
    return true;
  }

  GstPad* const sink_pad_;
  InputStream input_;
  UnbatchShared shared_;

  mutable std::mutex mutex_;
  Streams streams_;
};

}  // namespace

bool register_unbatch(GstPlugin* plugin) { return ElementType<Unbatch>::register_in(plugin); }

}  // namespace cudatensor::gst
