#include "gst/core/video_frame.hpp"

#include <algorithm>

#include "gst/core/memory.hpp"
#include "tensor/error.hpp"

namespace cudatensor::gst {
namespace {

Rect rect_of(guint x, guint y, guint width, guint height) {
  return {static_cast<int>(x), static_cast<int>(y), static_cast<int>(width),
          static_cast<int>(height)};
}

bool has_bounded_pool(GstBuffer* buffer) {
  if (buffer->pool == nullptr) {
    const GstParentBufferMeta* parent = gst_buffer_get_parent_buffer_meta(buffer);
    return parent != nullptr && has_bounded_pool(parent->buffer);
  }
  GstStructure* config = gst_buffer_pool_get_config(buffer->pool);
  guint most = 0;
  gst_buffer_pool_config_get_params(config, nullptr, nullptr, nullptr, &most);
  gst_structure_free(config);
  return most > 0;
}

}  // namespace

VideoFrame::VideoFrame(Ref<GstBuffer> pixels, std::shared_ptr<const VideoFormat> caps,
                       const Orientation& tagged, Slot record)
    : buffer(std::move(pixels)),
      format(std::move(caps)),
      stored(format->size()),
      visible(Rect::of(stored)),
      orientation(tagged),
      slot(std::move(record)) {
  const GstVideoFormatInfo& expected = *format->info.finfo;
  if (const GstVideoMeta* meta = gst_buffer_get_video_meta(buffer.get())) {
    stored = rect_of(0, 0, meta->width, meta->height).size();
    require(meta->format == expected.format && meta->n_planes == expected.n_planes &&
                stored.width >= visible.width && stored.height >= visible.height,
            "the buffer's video meta, of ", stored, ", does not fit its caps, ", expected.name,
            " of ", format->size());
    check_size("video meta", "the frame", stored);
  } else {
    const size_t size = gst_buffer_get_size(buffer.get());
    require(size >= format->info.size, "the buffer has ", size, " bytes, and its caps, ",
            expected.name, " of ", stored, ", need ", format->info.size);
  }
  if (const GstVideoCropMeta* crop = gst_buffer_get_video_crop_meta(buffer.get())) {
    visible = rect_of(crop->x, crop->y, crop->width, crop->height);
    require(!visible.empty() && intersect(visible, Rect::of(stored)) == visible,
            "the buffer's crop meta, ", visible, ", is not within its picture of ", stored);
  }
  slot.size = visible.size();
}

bool VideoFrame::is_from_bounded_pool() const { return has_bounded_pool(buffer.get()); }

MappedFrame::MappedFrame(const VideoFrame& frame, int flags)
    : format_(frame.format), size_(frame.stored) {
  // Within the mapping, a download that fails could not say why.
  if ((flags & (kMapCuda | kMapUnordered)) == 0) {
    if (const auto storage = storage_of(frame.buffer.get())) {
      const GstMemory* memory = gst_buffer_peek_memory(frame.buffer.get(), 0);
      storage->host_data(memory->offset, memory->size);
    }
  }
  require(gst_video_frame_map(&frame_, &format_->info, frame.buffer.get(),
                              static_cast<GstMapFlags>(flags)),
          "cannot map the frame of ", size_, " in a buffer of ",
          gst_buffer_get_size(frame.buffer.get()), " bytes");
  try {
    check_planes();
  } catch (...) {
    gst_video_frame_unmap(&frame_);
    throw;
  }
}

MappedFrame::~MappedFrame() { gst_video_frame_unmap(&frame_); }

size_t MappedFrame::bytes(int plane) const {
  gint components[GST_VIDEO_MAX_COMPONENTS];
  gst_video_format_info_component(frame_.info.finfo, plane, components);
  const int64_t rows =
      GST_VIDEO_FORMAT_INFO_SCALE_HEIGHT(frame_.info.finfo, components[0], size_.height);
  // Without a video meta, the whole buffer is one mapping. A meta with its own way to map may not
  // fill the mapping in.
  const GstMapInfo& mapping = frame_.map[frame_.meta != nullptr ? plane : 0];
  const int64_t whole_rows = rows * stride(plane);
  if (mapping.data == nullptr) return whole_rows;
  return std::min<int64_t>(whole_rows, mapping.data + mapping.size - data(plane));
}

void MappedFrame::check_planes() const {
  for (int plane = 0; plane < plane_count(); ++plane) {
    const PlaneExtent extent = plane_extent(format_->pixels, size_, plane);
    require(stride(plane) >= std::max(extent.row_bytes, 1), "plane ", plane, " has a stride of ",
            stride(plane), " bytes, and its rows take ", extent.row_bytes);
    require(static_cast<int64_t>(bytes(plane)) >= extent.bytes(stride(plane)), "plane ", plane,
            " has ", bytes(plane), " bytes in the buffer, and ", extent.rows,
            " rows at a stride of ", stride(plane), " need ", extent.bytes(stride(plane)));
  }
}

}  // namespace cudatensor::gst
