#include "gst/elements/batch/unbatch/format.hpp"

#include "gst/core/caps.hpp"
#include "gst/core/memory.hpp"
#include "gst/core/upstream_cuda.hpp"
#include "gst/elements/batch/unbatch/pixels.hpp"

namespace cudatensor::gst {
namespace {

Ref<GstCaps> system_caps(const VideoFrame& frame) {
  Ref caps(gst_video_info_to_caps(&frame.format->info));
  gst_caps_set_simple(caps.get(), "width", G_TYPE_INT, frame.visible.width, "height", G_TYPE_INT,
                      frame.visible.height, nullptr);
  return caps;
}

// One that takes anything, as filesink does, does not expect CUDA memory.
bool names_cuda_memory(const GstCaps* caps) {
  for (guint i = 0; i < gst_caps_get_size(caps); ++i) {
    const GstCapsFeatures* features = gst_caps_get_features(caps, i);
    if (!gst_caps_features_is_any(features) && gst_caps_features_contains(features, kCudaFeature))
      return true;
  }
  return false;
}

// Whether the frame is on the GPU, and CUDA memory is sure to hold what `caps` say.
bool prefers_cuda_memory(const VideoFrame& frame, const GstCaps* caps) {
  if (cuda_origin(frame.buffer.get())) return true;
  const auto storage = storage_of(frame.buffer.get());
  return storage && storage->place() == Place::device &&
         gst_caps_can_intersect(caps, common_cuda_caps().get());
}

}  // namespace

UnbatchFormat::UnbatchFormat(GstPad* pad, const VideoFrame& frame, Engine& engine,
                             GstContext* context)
    : pad_(pad),
      engine_(engine),
      context_(Ref<GstContext>::share(context)),
      input_(frame.format),
      caps_(system_caps(frame)) {
  output_ = std::make_shared<const VideoFormat>(caps());
  const Ref downstream(gst_pad_peer_query_caps(pad, nullptr));
  const Ref<GstCaps> cuda = in_cuda_memory(caps());
  const bool takes_system = gst_caps_can_intersect(caps(), downstream.get());
  const bool takes_cuda = context_ && names_cuda_memory(downstream.get()) &&
                          gst_caps_can_intersect(cuda.get(), downstream.get());
  require(takes_system || takes_cuda, "what follows src_", frame.slot.source, " does not take ",
          to_string(caps()), "; it takes ", to_string(downstream.get()).substr(0, 400));
  if (takes_cuda && (prefers_cuda_memory(frame, cuda.get()) || !takes_system)) caps_ = cuda;
}

Ref<GstCaps> UnbatchFormat::stand_in_caps(GstPad* pad) {
  const Ref downstream(gst_pad_peer_query_caps(pad, nullptr));
  const Ref system(gst_caps_from_string(GST_VIDEO_CAPS_MAKE("{I420,NV12,RGB}")));
  Ref<GstCaps> caps = intersect(join({system, any_video_caps()}).get(), downstream.get());
  if (gst_caps_is_empty(caps.get())) return {};
  caps = Ref(gst_caps_copy_nth(caps.get(), 0));
  GstStructure* fields = gst_caps_get_structure(caps.get(), 0);
  gst_structure_fixate_field_nearest_int(fields, "width", 320);
  gst_structure_fixate_field_nearest_int(fields, "height", 240);
  if (gst_structure_has_field(fields, "framerate"))
    gst_structure_fixate_field_nearest_fraction(fields, "framerate", 30, 1);
  if (gst_structure_has_field(fields, "pixel-aspect-ratio"))
    gst_structure_fixate_field_nearest_fraction(fields, "pixel-aspect-ratio", 1, 1);
  return Ref(gst_caps_fixate(caps.release()));
}

bool UnbatchFormat::suits(const VideoFrame& frame) const {
  return frame.format == input_ && frame.visible.size() == output_->size();
}

Ref<GstBuffer> UnbatchFormat::make_buffer(const VideoFrame& frame) {
  if (can_share(frame)) return share_pixels(frame);
  if (!is_in_cuda_memory(caps())) return copy_to_system(frame, output_);
  if (!cuda_pool_) cuda_pool_ = make_cuda_pool(context_.get(), caps(), engine_.max_memory());
  Job job(engine_, pad_);
  return copy_to_cuda(frame, output_, cuda_pool_.get(), job);
}

bool UnbatchFormat::can_share(const VideoFrame& frame) {
  if (is_cropped(frame) && !downstream_takes(GST_VIDEO_CROP_META_API_TYPE)) return false;
  // CUDA memory always comes with a video meta.
  if (is_in_cuda_memory(caps())) return cuda_origin(frame.buffer.get()).has_value();
  return has_default_layout(frame, *output_) || downstream_takes(GST_VIDEO_META_API_TYPE);
}

bool UnbatchFormat::downstream_takes(GType meta) {
  if (!allocation_) {
    allocation_ = Ref(gst_query_new_allocation(caps(), FALSE));
    gst_pad_peer_query(pad_, allocation_.get());
  }
  return gst_query_find_allocation_meta(allocation_.get(), meta, nullptr);
}

}  // namespace cudatensor::gst
