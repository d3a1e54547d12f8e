#include "gst/media/frame_maker.hpp"

extern "C" {
#include <libavutil/hwcontext.h>
#include <libavutil/imgutils.h>
}

#include <algorithm>
#include <cstring>

#include "gst/core/caps.hpp"
#include "gst/core/memory.hpp"
#include "gst/core/upstream_cuda.hpp"
#include "tensor/copy.hpp"

namespace cudatensor::gst {
namespace {

using Memory = GpuDecoding::Memory;

constexpr int kMapToWrite = int{GST_MAP_WRITE} | GST_VIDEO_FRAME_MAP_FLAG_NO_REF;

// FFmpeg's name for a layout, and GStreamer's.
constexpr std::pair<std::string_view, const char*> kLayouts[] = {{"yuv420p", "I420"},
                                                                 {"yuvj420p", "I420"},
                                                                 {"yuv422p", "Y42B"},
                                                                 {"yuvj422p", "Y42B"},
                                                                 {"yuv444p", "Y444"},
                                                                 {"yuvj444p", "Y444"},
                                                                 {"yuv411p", "Y41B"},
                                                                 {"yuvj411p", "Y41B"},
                                                                 {"yuva420p", "A420"},
                                                                 {"nv12", "NV12"},
                                                                 {"nv21", "NV21"},
                                                                 {"yuyv422", "YUY2"},
                                                                 {"uyvy422", "UYVY"},
                                                                 {"p010le", "P010_10LE"},
                                                                 {"p012le", "P012_LE"},
                                                                 {"p016le", "P016_LE"},
                                                                 {"yuv420p10le", "I420_10LE"},
                                                                 {"yuv422p10le", "I422_10LE"},
                                                                 {"yuv444p10le", "Y444_10LE"},
                                                                 {"yuv420p12le", "I420_12LE"},
                                                                 {"yuv422p12le", "I422_12LE"},
                                                                 {"yuv444p12le", "Y444_12LE"},
                                                                 {"yuv444p16le", "Y444_16LE"},
                                                                 {"yuv444p10msble", "Y444_16LE"},
                                                                 {"yuv444p12msble", "Y444_16LE"},
                                                                 {"rgb24", "RGB"},
                                                                 {"bgr24", "BGR"},
                                                                 {"rgba", "RGBA"},
                                                                 {"bgra", "BGRA"},
                                                                 {"argb", "ARGB"},
                                                                 {"abgr", "ABGR"},
                                                                 {"rgb0", "RGBx"},
                                                                 {"bgr0", "BGRx"},
                                                                 {"rgb565le", "RGB16"},
                                                                 {"rgb555le", "RGB15"},
                                                                 {"gbrp", "GBR"},
                                                                 {"gbrp10le", "GBR_10LE"},
                                                                 {"gbrp12le", "GBR_12LE"},
                                                                 {"rgba64le", "RGBA64_LE"},
                                                                 {"gray", "GRAY8"},
                                                                 {"gray16le", "GRAY16_LE"},
                                                                 {"gray16be", "GRAY16_BE"}};

GstVideoFormat layout_of(AVPixelFormat pixels) {
  const std::string_view name = av_get_pix_fmt_name(pixels);
  const auto* found =
      std::ranges::find_if(kLayouts, [&](const auto& own) { return own.first == name; });
  return found != std::end(kLayouts) ? gst_video_format_from_string(found->second)
                                     : GST_VIDEO_FORMAT_UNKNOWN;
}

// Itself if it is listed, and else one that loses nothing of it but alpha.
AVPixelFormat storable(AVPixelFormat pixels) {
  if (layout_of(pixels) != GST_VIDEO_FORMAT_UNKNOWN) return pixels;
  const AVPixFmtDescriptor& own = *av_pix_fmt_desc_get(pixels);
  const bool is_deep = own.comp[0].depth > 8;
  if ((own.flags & (AV_PIX_FMT_FLAG_RGB | AV_PIX_FMT_FLAG_PAL)) != 0)
    return is_deep ? AV_PIX_FMT_RGBA64LE : AV_PIX_FMT_RGB24;
  if (own.nb_components < 3) return is_deep ? AV_PIX_FMT_GRAY16LE : AV_PIX_FMT_GRAY8;
  return is_deep ? AV_PIX_FMT_YUV444P16LE : AV_PIX_FMT_YUV444P;
}

// What the frame does not say is as usual for its size: BT.709 above 576 lines.
void describe_colors(const AVFrame& frame, GstVideoInfo& info) {
  GstVideoColorimetry& colors = info.colorimetry;
  const bool is_yuv = GST_VIDEO_INFO_IS_YUV(&info);
  if (is_yuv) gst_video_colorimetry_from_string(&colors, info.height > 576 ? "bt709" : "bt601");
  const auto take = [](auto& own, auto told) {
    if (static_cast<int>(told) != 0) own = told;
  };
  take(colors.transfer, gst_video_transfer_function_from_iso(frame.color_trc));
  take(colors.primaries, gst_video_color_primaries_from_iso(frame.color_primaries));
  if (!is_yuv) return;
  if (frame.colorspace != AVCOL_SPC_RGB)
    take(colors.matrix, gst_video_color_matrix_from_iso(frame.colorspace));
  const bool is_of_jpeg =
      std::string_view(av_get_pix_fmt_name(static_cast<AVPixelFormat>(frame.format)))
          .starts_with("yuvj");
  if (frame.color_range == AVCOL_RANGE_JPEG || is_of_jpeg)
    colors.range = GST_VIDEO_COLOR_RANGE_0_255;
  switch (frame.chroma_location) {
    case AVCHROMA_LOC_LEFT: info.chroma_site = GST_VIDEO_CHROMA_SITE_MPEG2; break;
    case AVCHROMA_LOC_CENTER: info.chroma_site = GST_VIDEO_CHROMA_SITE_JPEG; break;
    case AVCHROMA_LOC_TOPLEFT: info.chroma_site = GST_VIDEO_CHROMA_SITE_COSITED; break;
    case AVCHROMA_LOC_TOP: info.chroma_site = GST_VIDEO_CHROMA_SITE_V_COSITED; break;
    default: break;
  }
}

// The matrix takes (x, y) to (m0 x + m3 y, m1 x + m4 y). An odd angle goes to the nearest right
// one.
Orientation orientation_of_matrix(const uint8_t* bytes) {
  int32_t m[9];
  std::memcpy(m, bytes, sizeof(m));
  if (std::llabs(m[0]) + std::llabs(m[4]) >= std::llabs(m[1]) + std::llabs(m[3]))
    return {m[0] < 0, m[4] < 0};
  return {m[1] < 0, m[3] < 0, true};
}

std::shared_ptr<GstBufferPool> make_host_pool(GstCaps* caps, size_t frame_bytes) {
  std::shared_ptr<GstBufferPool> pool = own_pool(gst_buffer_pool_new());
  GstStructure* config = gst_buffer_pool_get_config(pool.get());
  GstAllocationParams aligned{.align = 63, .padding = 64};
  gst_buffer_pool_config_set_params(config, caps, frame_bytes, 0, 0);
  gst_buffer_pool_config_set_allocator(config, nullptr, &aligned);
  gst_buffer_pool_set_config(pool.get(), config);
  gst_buffer_pool_set_active(pool.get(), TRUE);
  return pool;
}

}  // namespace

Decoded FrameMaker::make(AVFrame& frame, const Container& told) {
  const bool is_of_gpu = frame.format == AV_PIX_FMT_CUDA;
  const AVPixelFormat stored = storable(
      is_of_gpu ? reinterpret_cast<AVHWFramesContext*>(frame.hw_frames_ctx->data)->sw_format
                : static_cast<AVPixelFormat>(frame.format));
  // Only a GPU's frames still have a crop to come.
  const Size size{frame.width - static_cast<int>(frame.crop_left),
                  frame.height - static_cast<int>(frame.crop_top)};
  check_size("its video", "a frame", size);
  GstVideoInfo info;
  gst_video_info_set_format(&info, layout_of(stored), size.width, size.height);
  if (told.codec == AV_CODEC_ID_TIFF) {
    frame.color_range = AVCOL_RANGE_JPEG;
    frame.colorspace = AVCOL_SPC_BT470BG;
  }
  describe_colors(frame, info);
  const AVRational aspect =
      told.aspect.num > 0 && told.aspect.den > 0 ? told.aspect : frame.sample_aspect_ratio;
  if (aspect.num > 0 && aspect.den > 0)
    av_reduce(&info.par_n, &info.par_d, aspect.num, aspect.den, INT_MAX);
  if (told.rate.num > 0) std::tie(info.fps_n, info.fps_d) = std::pair(told.rate.num, told.rate.den);
  was_interlaced_ |= av::is_interlaced(frame);
  if (was_interlaced_) info.interlace_mode = GST_VIDEO_INTERLACE_MODE_MIXED;
  follow(info, is_of_gpu && gpu_->memory == Memory::cuda);

  // A matrix within the stream holds until the next.
  const AVFrameSideData* own = av_frame_get_side_data(&frame, AV_FRAME_DATA_DISPLAYMATRIX);
  if (const uint8_t* matrix = own != nullptr ? own->data
                              : orientation_ ? nullptr
                                             : told.display_matrix)
    orientation_ = orientation_of_matrix(matrix);

  Ref<GstBuffer> buffer = is_of_gpu ? copy_on_gpu(frame) : copy_on_host(frame, stored);
  if (av::is_interlaced(frame)) {
    GST_BUFFER_FLAG_SET(buffer.get(),
                        GST_VIDEO_BUFFER_FLAG_INTERLACED |
                            (av::has_top_field_first(frame) ? GST_VIDEO_BUFFER_FLAG_TFF : 0));
  }
  return {std::move(buffer), caps_, orientation_.value_or(Orientation{})};
}

void FrameMaker::follow(const GstVideoInfo& info, bool is_in_cuda) {
  if (caps_ && gst_video_info_is_equal(&info, &info_) &&
      is_in_cuda == is_in_cuda_memory(caps_.get()))
    return;
  info_ = info;
  caps_ = Ref(gst_video_info_to_caps(&info_));
  if (is_in_cuda) caps_ = in_cuda_memory(caps_.get());
  format_ = std::make_shared<const VideoFormat>(caps_.get());
  pool_ = is_in_cuda ? make_cuda_pool(gpu_->context.get(), caps_.get(), SIZE_MAX)
                     : make_host_pool(caps_.get(), info.size);
}

Ref<GstBuffer> FrameMaker::copy_on_gpu(const AVFrame& frame) {
  Job job(gpu_->engine, gpu_->pad);
  VideoFrame video(gpu_->memory == Memory::engine ? make_buffer(job.allocate_output(info_.size))
                                                  : job.acquire(pool_.get()),
                   format_);
  std::optional<MappedFrame> on_host;
  const MutablePicture to = gpu_->memory != Memory::host
                                ? job.write(video)
                                : on_host.emplace(video, kMapToWrite).picture<uint8_t>();
  const Size cropped{static_cast<int>(frame.crop_left), static_cast<int>(frame.crop_top)};
  for (int plane = 0; plane < kMaxPlanes && to.planes[plane].data != nullptr; ++plane) {
    const auto [bytes, rows] = plane_extent(to.format, to.size, plane);
    const int64_t skipped_rows = plane_extent(to.format, {1, cropped.height}, plane).rows;
    const int skipped_bytes =
        cropped.width > 0 ? plane_extent(to.format, {cropped.width, 1}, plane).row_bytes : 0;
    const uint8_t* from = frame.data[plane] + skipped_rows * frame.linesize[plane] + skipped_bytes;
    copy(Tensor<const uint8_t, 2>(from, {rows, bytes}, {frame.linesize[plane], 1}),
         Tensor<uint8_t, 2>(to.planes[plane].data, {rows, bytes}, {to.planes[plane].stride, 1}),
         job.stream());
  }
  // NVDEC gets its surface back when the frame is dropped.
  job.finish_and_wait();
  on_host.reset();
  return std::move(video.buffer);
}

Ref<GstBuffer> FrameMaker::copy_on_host(const AVFrame& frame, AVPixelFormat stored) {
  GstBuffer* acquired = nullptr;
  if (gst_buffer_pool_acquire_buffer(pool_.get(), &acquired, nullptr) != GST_FLOW_OK)
    throw std::bad_alloc();
  const VideoFrame video{Ref(acquired), format_};
  const MappedFrame to(video, kMapToWrite);
  uint8_t* planes[kMaxPlanes] = {};
  int strides[kMaxPlanes] = {};
  for (int plane = 0; plane < to.plane_count(); ++plane) {
    planes[plane] = to.data(plane);
    strides[plane] = to.stride(plane);
  }
  const auto pixels = static_cast<AVPixelFormat>(frame.format);
  if (pixels == stored) {
    av_image_copy(planes, strides, const_cast<const uint8_t**>(frame.data), frame.linesize, stored,
                  frame.width, frame.height);
    return video.buffer;
  }
  converter_.reset(sws_getCachedContext(
      converter_.release(), frame.width, frame.height, pixels, frame.width, frame.height, stored,
      SWS_BILINEAR | SWS_ACCURATE_RND | SWS_FULL_CHR_H_INT | SWS_FULL_CHR_H_INP, nullptr, nullptr,
      nullptr));
  require(converter_ != nullptr, "its pixels are ", av_get_pix_fmt_name(pixels),
          ", which FFmpeg cannot convert");
  // The range stays as it is.
  const int is_full = info_.colorimetry.range == GST_VIDEO_COLOR_RANGE_0_255 ? 1 : 0;
  const int* matrix = sws_getCoefficients(SWS_CS_DEFAULT);
  sws_setColorspaceDetails(converter_.get(), matrix, is_full, matrix, is_full, 0, 1 << 16, 1 << 16);
  sws_scale(converter_.get(), frame.data, frame.linesize, 0, frame.height, planes, strides);
  return video.buffer;
}

}  // namespace cudatensor::gst
