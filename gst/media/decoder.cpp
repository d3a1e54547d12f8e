#include "gst/media/decoder.hpp"

// With these, FFmpeg's header does without the CUDA toolkit.
#define CUDA_VERSION 12000
using CUcontext = CUctx_st*;
using CUstream = CUstream_st*;
extern "C" {
#include <libavutil/hwcontext.h>
#include <libavutil/hwcontext_cuda.h>
}
#undef CUDA_VERSION

namespace cudatensor::gst {
namespace {

// The first decoder of AV1 is one for the CPU alone.
const AVCodec* decoder_with_cuda(AVCodecID id) {
  void* place = nullptr;
  while (const AVCodec* codec = av_codec_iterate(&place)) {
    if (codec->id != id || av_codec_is_decoder(codec) == 0 || codec->wrapper_name != nullptr)
      continue;
    for (int i = 0; const AVCodecHWConfig* config = avcodec_get_hw_config(codec, i); ++i) {
      if (config->device_type == AV_HWDEVICE_TYPE_CUDA) return codec;
    }
  }
  throw GpuRefusal(concat("this FFmpeg cannot decode ", avcodec_get_name(id), " on a GPU"));
}

// Of H.264, whose units follow their lengths or else start codes.
bool is_idr(const AVPacket& packet, const AVCodecContext& codec) {
  if (codec.codec_id != AV_CODEC_ID_H264) return false;
  constexpr int kLastSliceType = 5;  // And that of an IDR frame.
  const bool has_lengths = codec.extradata_size > 4 && codec.extradata[0] == 1;
  if (has_lengths && (codec.extradata[4] & 3) != 3) return false;
  for (int64_t at = 0; at + 4 < packet.size;
       at += has_lengths ? int64_t{4} + AV_RB32(packet.data + at) : 1) {
    if (!has_lengths && AV_RB24(packet.data + at) != 1) continue;
    const int type = packet.data[at + (has_lengths ? 4 : 3)] & 0x1f;
    if (type <= kLastSliceType) return type == kLastSliceType;
  }
  return false;
}

}  // namespace

const char* gpu_decoder_for(const AVCodecParameters& stream) {
  const AVPixFmtDescriptor* pixels = av_pix_fmt_desc_get(static_cast<AVPixelFormat>(stream.format));
  if (pixels == nullptr || pixels->nb_components != 3 ||
      (pixels->flags & AV_PIX_FMT_FLAG_RGB) != 0 || pixels->log2_chroma_w != pixels->log2_chroma_h)
    return nullptr;
  // NVDEC takes nothing smaller.
  const bool is_hevc = stream.codec_id == AV_CODEC_ID_HEVC;
  const bool is_vp9_or_av1 =
      stream.codec_id == AV_CODEC_ID_VP9 || stream.codec_id == AV_CODEC_ID_AV1;
  const int least = is_hevc ? 144 : is_vp9_or_av1 ? 128 : 16;
  if (stream.width < std::max(least, 48) || stream.height < least) return nullptr;
  if (is_hevc) return "nvh265dec";
  if (pixels->log2_chroma_w != 1) return nullptr;
  switch (stream.codec_id) {
    case AV_CODEC_ID_H264: return pixels->comp[0].depth == 8 ? "nvh264dec" : nullptr;
    case AV_CODEC_ID_VP8: return "nvvp8dec";
    case AV_CODEC_ID_VP9: return "nvvp9dec";
    case AV_CODEC_ID_AV1: return "nvav1dec";
    case AV_CODEC_ID_MPEG1VIDEO: return "nvmpegvideodec";
    case AV_CODEC_ID_MPEG2VIDEO: return "nvmpeg2videodec";
    case AV_CODEC_ID_MPEG4: return "nvmpeg4videodec";
    default: return nullptr;
  }
}

Decoder::Decoder(const AVStream& stream, const GpuDecoding* gpu, bool is_single_picture) {
  const AVCodecID id = stream.codecpar->codec_id;
  const AVCodec* codec = gpu != nullptr ? decoder_with_cuda(id) : avcodec_find_decoder(id);
  char tag[AV_FOURCC_MAX_STRING_SIZE];
  require(codec != nullptr, "FFmpeg has no decoder for its video, which is ",
          id != AV_CODEC_ID_NONE ? avcodec_get_name(id)
                                 : av_fourcc_make_string(tag, stream.codecpar->codec_tag));
  codec_ = av::own(avcodec_alloc_context3(codec));
  avcodec_parameters_to_context(codec_.get(), stream.codecpar);
  codec_->pkt_timebase = stream.time_base;
  codec_->max_pixels = av::kMostPixels;
  codec_->flags |= AV_CODEC_FLAG_UNALIGNED;  // Or a crop on the left is rounded.
  codec_->thread_count = is_single_picture ? 1 : 0;
  if (gpu != nullptr) use(*gpu);
  const int status = avcodec_open2(codec_.get(), codec, nullptr);
  if (status < 0 && gpu != nullptr) throw GpuRefusal(av::text_of(status));
  require(status >= 0, "the decoder of its ", codec->name,
          " video does not start: ", av::text_of(status));
}

void Decoder::use(const GpuDecoding& gpu) {
  av::Owned<AVBufferRef> device(av_hwdevice_ctx_alloc(AV_HWDEVICE_TYPE_CUDA));
  if (!device) throw GpuRefusal("this FFmpeg has no CUDA");
  auto* cuda =
      static_cast<AVCUDADeviceContext*>(reinterpret_cast<AVHWDeviceContext*>(device->data)->hwctx);
  cuda->cuda_ctx = gpu.engine.stream().device().info().context;
  cuda->stream = gpu.engine.stream().handle();
  if (const int status = av_hwdevice_ctx_init(device.get()); status < 0)
    throw GpuRefusal(concat("FFmpeg cannot use the GPU: ", av::text_of(status)));
  codec_->hw_device_ctx = device.release();
  codec_->extra_hw_frames = 2;  // A seek looks one frame ahead.
  codec_->thread_count = 1;
  codec_->opaque = this;
  // If NVDEC does not start, it is asked again without CUDA. Later on, the CPU just takes over.
  codec_->get_format = [](AVCodecContext* codec, const AVPixelFormat* formats) {
    auto& self = *static_cast<Decoder*>(codec->opaque);
    for (const AVPixelFormat* format = formats; *format != AV_PIX_FMT_NONE; ++format) {
      if (*format == AV_PIX_FMT_CUDA) return *format;
      const bool is_on_cpu = (av_pix_fmt_desc_get(*format)->flags & AV_PIX_FMT_FLAG_HWACCEL) == 0;
      if (is_on_cpu && self.has_frames_) return *format;
    }
    self.is_refused_ = true;
    return AV_PIX_FMT_NONE;
  };
}

av::Owned<AVFrame> Decoder::next(const std::function<av::Owned<AVPacket>()>& supply) {
  av::Owned<AVFrame> frame = receive(supply);
  while (frame && frame->pts != AV_NOPTS_VALUE && frame->pts < stale_before_)
    frame = receive(supply);
  stale_before_ = INT64_MIN;
  if (!frame) return nullptr;
  has_met_damage_ |= is_under_way_ && frame->decode_error_flags != 0;
  has_frames_ = is_under_way_ = true;
  return frame;
}

av::Owned<AVFrame> Decoder::receive(const std::function<av::Owned<AVPacket>()>& supply) {
  // More errors than any decoder holds frames.
  int errors_left = 256;
  av::Owned<AVFrame> frame = av::own(av_frame_alloc());
  for (int status = 0; (status = avcodec_receive_frame(codec_.get(), frame.get())) != 0;) {
    if (status == AVERROR_EOF || (is_draining_ && --errors_left == 0)) {
      if (codec_->hw_device_ctx != nullptr && !has_frames_)
        throw GpuRefusal("NVDEC gives no frame of it");
      return nullptr;
    }
    if (status != AVERROR(EAGAIN)) {
      note(status);
    } else if (!is_draining_) {
      const av::Owned<AVPacket> packet = supply();
      is_draining_ = !packet;
      if (packet)
        latest_pts_ =
            std::max(latest_pts_, packet->pts != AV_NOPTS_VALUE ? packet->pts : INT64_MAX);
      // An empty one would end the stream.
      if (!packet || packet->size > 0) note(avcodec_send_packet(codec_.get(), packet.get()));
    }
  }
  return frame;
}

void Decoder::note(int error) {
  if (is_refused_)
    throw GpuRefusal(concat("NVDEC does not take this ", codec_->codec->name, " video of ",
                            Size{codec_->width, codec_->height}));
  has_met_damage_ |= error < 0 && is_under_way_;
}

void Decoder::restart(const AVPacket* next) {
  // A flush of H.264 also makes NVDEC's decoder anew, which takes as long as a hundred frames. A
  // jump ahead to an IDR frame needs none.
  if (next != nullptr && !is_draining_ && next->pts > latest_pts_ && is_idr(*next, *codec_)) {
    stale_before_ = next->pts;
  } else {
    avcodec_flush_buffers(codec_.get());
    latest_pts_ = stale_before_ = INT64_MIN;
  }
  is_under_way_ = is_draining_ = false;
}

}  // namespace cudatensor::gst
