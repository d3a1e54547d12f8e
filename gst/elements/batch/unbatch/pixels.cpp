#include "gst/elements/batch/unbatch/pixels.hpp"

#include <algorithm>

#include "gst/core/meta.hpp"
#include "gst/core/regions.hpp"
#include "tensor/copy.hpp"

namespace cudatensor::gst {
namespace {

// An area of the picture as bytes and rows of one plane. It starts at a whole sample of the plane's
// most subsampled component.
Rect in_plane(const Rect& area, const GstVideoFormatInfo& format, unsigned plane) {
  int coarsest = -1;
  for (int c = 0; c < static_cast<int>(format.n_components); ++c) {
    if (format.plane[c] == plane && (coarsest < 0 || format.w_sub[c] > format.w_sub[coarsest]))
      coarsest = c;
  }
  const int step = format.pixel_stride[coarsest];
  return {(area.x >> format.w_sub[coarsest]) * step, area.y >> format.h_sub[coarsest],
          GST_VIDEO_FORMAT_INFO_SCALE_WIDTH(&format, coarsest, area.width) * step,
          GST_VIDEO_FORMAT_INFO_SCALE_HEIGHT(&format, coarsest, area.height)};
}

void copy_visible(const VideoFrame& frame, const Picture& from, const MutablePicture& to,
                  const Stream& stream) {
  const GstVideoFormatInfo& format = *frame.format->info.finfo;
  for (unsigned plane = 0; plane < format.n_planes; ++plane) {
    const Rect area = in_plane(frame.visible, format, plane);
    const auto& [source, source_stride] = from.planes[plane];
    const auto& [target, target_stride] = to.planes[plane];
    const Shape shape{area.height, std::min({area.width, source_stride - area.x, target_stride})};
    copy({source + int64_t{area.y} * source_stride + area.x, DType::uint8, shape,
          Shape{source_stride, 1}},
         {target, DType::uint8, shape, Shape{target_stride, 1}}, stream);
  }
}

Ref<GstBuffer> described_as(const VideoFrame& frame, Ref<GstBuffer> cropped) {
  copy_description(frame.buffer.get(), cropped.get(), Kept::all_meta);
  remove_crop(cropped.get());
  return cropped;
}

}  // namespace

bool is_cropped(const VideoFrame& frame) { return frame.visible != Rect::of(frame.stored); }

bool has_default_layout(const VideoFrame& frame, const VideoFormat& format) {
  const GstVideoInfo& info = format.info;
  if (is_cropped(frame) || gst_buffer_get_size(frame.buffer.get()) != info.size) return false;
  const GstVideoMeta* meta = gst_buffer_get_video_meta(frame.buffer.get());
  return meta == nullptr || (std::equal(meta->offset, meta->offset + meta->n_planes, info.offset) &&
                             std::equal(meta->stride, meta->stride + meta->n_planes, info.stride));
}

Ref<GstBuffer> share_pixels(const VideoFrame& frame) {
  Ref<GstBuffer> buffer = with_writable_meta(frame.buffer);
  if (!is_cropped(frame)) {
    remove_crop(buffer.get());
  } else if (gst_buffer_get_video_meta(buffer.get()) == nullptr) {
    // The new caps give the visible size only.
    GstVideoInfo stored = frame.format->info;
    gst_buffer_add_video_meta_full(buffer.get(), GST_VIDEO_FRAME_FLAG_NONE, stored.finfo->format,
                                   stored.width, stored.height, stored.finfo->n_planes,
                                   stored.offset, stored.stride);
  }
  return buffer;
}

Ref<GstBuffer> copy_to_system(const VideoFrame& frame,
                              const std::shared_ptr<const VideoFormat>& format) {
  // Zeroed, so that the padding of rows does not show what the memory held before.
  const size_t size = format->info.size;
  void* bytes = g_try_malloc0(size);
  if (bytes == nullptr) throw std::bad_alloc();
  VideoFrame own(Ref(gst_buffer_new_wrapped(bytes, size)), format);
  copy_visible(frame, MappedFrame(frame, GST_MAP_READ).picture(),
               MappedFrame(own, GST_MAP_WRITE).picture<uint8_t>(), host_stream());
  return described_as(frame, std::move(own.buffer));
}

Ref<GstBuffer> copy_to_cuda(const VideoFrame& frame,
                            const std::shared_ptr<const VideoFormat>& format, GstBufferPool* pool,
                            Job& job) {
  VideoFrame own(job.acquire(pool), format);
  copy_visible(frame, job.read(frame), job.write(own), job.stream());
  job.finish();
  return described_as(frame, std::move(own.buffer));
}

}  // namespace cudatensor::gst
