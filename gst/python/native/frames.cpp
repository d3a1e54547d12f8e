// Whole pictures: those that the application pushes, and those behind a batch's slots.
#include "gst/api/boundary.hpp"
#include "gst/core/caps.hpp"
#include "gst/core/controls.hpp"
#include "gst/core/engine.hpp"
#include "gst/core/memory.hpp"
#include "gst/core/meta.hpp"
#include "gst/core/upstream_cuda.hpp"
#include "gst/python/native/module.hpp"

namespace cudatensor::python {
namespace {

using gst::VideoFrame;
using Frames = std::vector<VideoFrame>;

Object make_pushed_source() {
  Element source;
  without_gil([&] {
    GstElement* made = gst_element_factory_make("appsrc", nullptr);
    if (made == nullptr) throw Error("GStreamer has no appsrc; install its plugin");
    source = gst::take_floating(made);
    g_object_set(made, "is-live", TRUE, "format", GST_FORMAT_TIME, "max-bytes", guint64{0},
                 nullptr);
    g_object_set_data(G_OBJECT(Ref(gst_element_get_static_pad(made, "src")).get()),
                      gst::kPushedSourceKey, made);
  });
  return handle(std::move(source));
}

// The tensor holds the planes one after the other, with no padding.
void push(const Element& source, const Tensor& pixels, const std::string& format, int width,
          int height, int64_t pts) {
  without_gil([&] {
    const Ref caps(gst_caps_new_simple(gst::kVideoMedia, "format", G_TYPE_STRING, format.c_str(),
                                       "width", G_TYPE_INT, width, "height", G_TYPE_INT, height,
                                       nullptr));
    gst::VideoFormat layout(caps.get());
    GstVideoInfo& info = layout.info;
    size_t offset = pixels.get()->offset;
    for (int plane = 0; plane < static_cast<int>(info.finfo->n_planes); ++plane) {
      const PlaneExtent extent = plane_extent(layout.pixels, layout.size(), plane);
      info.stride[plane] = plane == 0 ? width * info.finfo->pixel_stride[0] : extent.row_bytes;
      info.offset[plane] =
          std::exchange(offset, offset + size_t{1} * info.stride[plane] * extent.rows);
    }
    const Ref<GstBuffer> buffer = gst::make_buffer(pixels.get()->storage);
    gst_buffer_add_video_meta_full(buffer.get(), GST_VIDEO_FRAME_FLAG_NONE, info.finfo->format,
                                   width, height, info.finfo->n_planes, info.offset, info.stride);
    GST_BUFFER_PTS(buffer.get()) = pts;
    GstFlowReturn flow = GST_FLOW_OK;
    g_signal_emit_by_name(source.get(), "push-sample",
                          Ref(gst_sample_new(buffer.get(), caps.get(), nullptr, nullptr)).get(),
                          &flow);
    if (flow != GST_FLOW_OK) throw Error("nothing more can be pushed: the source has ended");
  });
}

// The latest is kept, as a new one costs a stream and a thread.
std::shared_ptr<gst::Engine> engine_for(GstBuffer* buffer) {
  static auto& mutex = *new std::mutex;
  static auto& latest = *new std::shared_ptr<gst::Engine>;
  const auto storage = gst::storage_of(buffer);
  const Device device = storage                    ? storage->device()
                        : gst::cuda_origin(buffer) ? gst::device_of(buffer)
                                                   : Device::cpu();
  const std::lock_guard lock(mutex);
  if (!latest || latest->stream().device() != device)
    latest = std::make_shared<gst::Engine>(device, SIZE_MAX);
  return latest;
}

// `turn` has a bit each for mirror_x, mirror_y and transpose. Below 0, the frame's tag holds.
Object upright(const Frames& frames, size_t index, int turn) {
  Tensor result;
  without_gil([&] {
    const VideoFrame& frame = frames.at(index);
    const Orientation orientation =
        turn < 0 ? frame.orientation
                 : Orientation{(turn & 1) != 0, (turn & 2) != 0, (turn & 4) != 0};
    const auto engine = engine_for(frame.buffer.get());
    gst::Job job(*engine, nullptr);
    result = Tensor(new GstCudaTensor(job.upright(frame, orientation)));
    job.finish();
  });
  return handle(std::move(result));
}

}  // namespace

Object frames_in(GstBuffer* buffer, const GstCaps* caps) {
  if (gst::is_frame_batch(buffer)) {
    const std::span<const VideoFrame> frames = gst::frames_of(buffer);
    return handle(Frames(frames.begin(), frames.end()));
  }
  if (caps == nullptr || !gst_structure_has_name(gst_caps_get_structure(caps, 0), gst::kVideoMedia))
    return none();
  try {
    return handle(
        Frames{{Ref<GstBuffer>::share(buffer), std::make_shared<const gst::VideoFormat>(caps)}});
  } catch (const InvalidArgument&) {
    return none();  // Its tensors are still good.
  }
}

PyMethodDef frame_methods[] = {
    method<make_pushed_source>("make_pushed_source"),
    method<push>("push"),
    method<upright>("upright"),
    {},
};

}  // namespace cudatensor::python
