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

#include <algorithm>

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

struct Slice {
  bool is_idr = false;
  bool is_needed = true;  // By later frames, if only for the parameter sets in its packet.
  std::string_view
      sequence;  // The start of its sequence set, if it has one: the size and the surfaces needed.
};

// Of H.264, whose units follow their lengths or else start codes.
Slice first_slice(const AVPacket& packet, const AVCodecContext& codec) {
  constexpr int kIdr = 5, kSequenceSet = 7, kPictureSet = 8, kReferenceBits = 0x60;
  const bool has_lengths = codec.extradata_size > 4 && codec.extradata[0] == 1;
  if (codec.codec_id != AV_CODEC_ID_H264 || (has_lengths && (codec.extradata[4] & 3) != 3))
    return {};
  bool has_sets = false;
  std::string_view sequence;
  for (int64_t at = 0; at + 4 < packet.size;
       at += has_lengths ? int64_t{4} + AV_RB32(packet.data + at) : 1) {
    if (!has_lengths && AV_RB24(packet.data + at) != 1) continue;
    const int header = packet.data[at + (has_lengths ? 4 : 3)];
    const int type = header & 0x1f;
    if (type <= kIdr) return {type == kIdr, has_sets || (header & kReferenceBits) != 0, sequence};
    if (type == kSequenceSet)
      sequence =
          std::string_view(reinterpret_cast<char*>(packet.data), packet.size).substr(at + 4, 12);
    has_sets |= type == kSequenceSet || type == kPictureSet;
  }
  return {};
}

// Left to itself, libavcodec adds three more, each of which NVDEC allocates twice.
AVPixelFormat with_few_surfaces(AVCodecContext& codec) {
  AVBufferRef* frames = nullptr;
  if (avcodec_get_hw_frames_parameters(&codec, codec.hw_device_ctx, AV_PIX_FMT_CUDA, &frames) ==
          0 &&
      av_hwframe_ctx_init(frames) == 0)
    std::swap(codec.hw_frames_ctx, frames);
  av_buffer_unref(&frames);
  return AV_PIX_FMT_CUDA;
}

// Between two runs of packets. No frame is shown that long before its IDR frame.
constexpr int64_t kGap = int64_t{1} << 36;

bool can_be_shifted(int64_t time) { return time > INT64_MIN / 4 && time < INT64_MAX / 4; }

void shift(int64_t& time, int64_t by) {
  if (time != AV_NOPTS_VALUE) time = av_sat_add64(time, by);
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
  if (stream.width > 0 && (stream.width < std::max(least, 48) || stream.height < least))
    return nullptr;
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

bool is_usable(const char* gpu_decoder) {
  const Ref factory(kWithCuda ? gst_element_factory_find(gpu_decoder) : nullptr);
  return factory &&
         gst_plugin_feature_get_rank(GST_PLUGIN_FEATURE(factory.get())) >= GST_RANK_MARGINAL;
}

Decoder::Decoder(const AVCodecParameters& stream, AVRational time_base, const GpuDecoding* gpu,
                 int threads) {
  av::log_to_gstreamer();
  const AVCodecID id = stream.codec_id;
  const AVCodec* codec = gpu != nullptr ? decoder_with_cuda(id) : avcodec_find_decoder(id);
  char tag[AV_FOURCC_MAX_STRING_SIZE];
  require(
      codec != nullptr, "FFmpeg has no decoder for its video, which is ",
      id != AV_CODEC_ID_NONE ? avcodec_get_name(id) : av_fourcc_make_string(tag, stream.codec_tag));
  codec_ = av::own(avcodec_alloc_context3(codec));
  avcodec_parameters_to_context(codec_.get(), &stream);
  codec_->pkt_timebase = time_base;
  codec_->max_pixels = av::kMostPixels;
  codec_->flags |= AV_CODEC_FLAG_UNALIGNED;  // Or a crop on the left is rounded.
  codec_->thread_count = threads;
  if (gpu != nullptr) use(*gpu);
  const int status = avcodec_open2(codec_.get(), codec, nullptr);
  if (status < 0 && gpu != nullptr) throw GpuRefusal(av::text_of(status));
  require(status >= 0, "the decoder of its ", codec->name,
          " video does not start: ", av::text_of(status));
  avoids_flush_ = id == AV_CODEC_ID_H264 && codec_->thread_count == 1;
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
  codec_->extra_hw_frames = gpu.spare_frames;
  codec_->thread_count = 1;
  codec_->opaque = this;
  // If NVDEC does not start, it is asked again without CUDA. Later on, the CPU just takes over.
  codec_->get_format = [](AVCodecContext* codec, const AVPixelFormat* formats) {
    auto& self = *static_cast<Decoder*>(codec->opaque);
    for (const AVPixelFormat* format = formats; *format != AV_PIX_FMT_NONE; ++format) {
      if (*format == AV_PIX_FMT_CUDA) return with_few_surfaces(*codec);
      const bool is_on_cpu = (av_pix_fmt_desc_get(*format)->flags & AV_PIX_FMT_FLAG_HWACCEL) == 0;
      if (is_on_cpu && self.has_frames_) return *format;
    }
    self.is_refused_ = true;
    return AV_PIX_FMT_NONE;
  };
}

av::Owned<AVFrame> Decoder::next(const Supply& supply) {
  if (run_.has_ended) return nullptr;
  av::Owned<AVFrame> frame = receive(supply);
  while (frame && frame->pts != AV_NOPTS_VALUE && frame->pts < run_.begin) frame = receive(supply);
  if (!frame && !is_draining_) return nullptr;
  run_.has_ended = !frame || frame->pts > run_.end;
  if (run_.has_ended) {
    if (codec_->hw_device_ctx != nullptr && !has_frames_)
      throw GpuRefusal("NVDEC gives no frame of it");
    return nullptr;
  }
  has_met_damage_ |= is_under_way_ && frame->decode_error_flags != 0;
  has_frames_ = is_under_way_ = true;
  // Doubts about the timestamps, and changes within the stream, would pass on to the next file.
  const std::array<int, 8> look{frame->width,      frame->height,         frame->format,
                                frame->colorspace, frame->color_range,    frame->color_primaries,
                                frame->color_trc,  frame->chroma_location};
  if (!look_) look_ = look;
  is_reusable_ &= look == look_ && frame->best_effort_timestamp == frame->pts;
  shift(frame->best_effort_timestamp, -run_.shift);
  shift(frame->pts, -run_.shift);
  return frame;
}

av::Owned<AVFrame> Decoder::receive(const Supply& supply) {
  // More errors than any decoder holds frames.
  int errors_left = 256;
  av::Owned<AVFrame> frame = av::own(av_frame_alloc());
  for (int status = 0; (status = avcodec_receive_frame(codec_.get(), frame.get())) != 0;) {
    if (status == AVERROR_EOF || (is_draining_ && --errors_left == 0)) return nullptr;
    if (status != AVERROR(EAGAIN)) {
      note(status);
    } else if (!is_draining_) {
      std::optional<av::Owned<AVPacket>> given = run_.fillers == 0 ? supply() : nullptr;
      if (!given) return nullptr;
      av::Owned<AVPacket> packet = *std::move(given);
      if (packet) shift(packet->pts, run_.shift);
      if (packet) shift(packet->dts, run_.shift);
      send(packet ? std::move(packet) : filler());
    }
  }
  return frame;
}

void Decoder::send(av::Owned<AVPacket> packet) {
  is_draining_ = !packet;
  if (is_draining_) return note(avcodec_send_packet(codec_.get(), nullptr));
  // An empty one would end the stream.
  if (packet->size == 0) return;
  run_.latest = std::max(run_.latest, packet->pts != AV_NOPTS_VALUE ? packet->pts : INT64_MAX);
  if (const Slice slice = avoids_flush_ ? first_slice(*packet, *codec_) : Slice{}; slice.is_idr) {
    if (!slice.sequence.empty()) sequence_ = slice.sequence;
    run_.idr = av::own(av_packet_clone(packet.get()));
  }
  // The file before may have replaced the parameter sets.
  if (std::exchange(owes_extradata_, false) && codec_->extradata_size > 0) {
    uint8_t* to =
        av_packet_new_side_data(packet.get(), AV_PKT_DATA_NEW_EXTRADATA, codec_->extradata_size);
    if (to == nullptr) throw std::bad_alloc();
    std::copy_n(codec_->extradata, codec_->extradata_size, to);
  }
  note(avcodec_send_packet(codec_.get(), packet.get()));
}

// Null if the decoder has to be drained after all.
av::Owned<AVPacket> Decoder::filler() {
  constexpr int kMostHeld = 34;
  if (!run_.idr || !can_be_shifted(run_.latest) || run_.fillers == kMostHeld) return nullptr;
  if (run_.fillers++ == 0) run_.end = run_.latest;
  av::Owned<AVPacket> copy = av::own(av_packet_clone(run_.idr.get()));
  copy->pts = run_.latest + 1;
  copy->dts = AV_NOPTS_VALUE;
  copy->flags = AV_PKT_FLAG_KEY;
  return copy;
}

void Decoder::note(int error) {
  if (is_refused_)
    throw GpuRefusal(concat("NVDEC does not take this ", codec_->codec->name, " video of ",
                            Size{codec_->width, codec_->height}));
  has_met_damage_ |= error < 0 && is_under_way_;
}

void Decoder::restart(const AVPacket* next) {
  const bool is_fresh = run_.latest == INT64_MIN && !is_draining_;
  const Slice slice = avoids_flush_ && next != nullptr ? first_slice(*next, *codec_) : Slice{};
  if (slice.is_idr && (slice.sequence.empty() || slice.sequence == sequence_) && !is_draining_ &&
      can_be_shifted(run_.latest) && can_be_shifted(next->pts)) {
    run_ = {
        .shift = run_.latest + kGap - next->pts, .latest = run_.latest, .begin = run_.latest + 1};
  } else if (!is_fresh) {
    avcodec_flush_buffers(codec_.get());
    run_ = {};
  }
  is_under_way_ = is_draining_ = false;
}

bool Decoder::can_do_without(const AVPacket& packet) const {
  return packet.side_data_elems == 0 && !first_slice(packet, *codec_).is_needed;
}

std::unique_ptr<Decoder> DecoderShelf::take(const AVStream& stream, const GpuDecoding* gpu,
                                            int threads) {
  const AVCodecParameters& own = *stream.codecpar;
  std::string kind(own.extradata, own.extradata + own.extradata_size);
  for (const int trait : std::initializer_list<int>{
           own.codec_id, own.width, own.height, own.format, own.video_delay, own.color_space,
           own.color_range, own.color_primaries, own.color_trc, own.chroma_location,
           own.sample_aspect_ratio.num, own.sample_aspect_ratio.den, gpu != nullptr ? -1 : threads})
    kind += concat(',', trait);
  std::unique_ptr<Decoder> decoder;
  {
    const std::lock_guard lock(mutex_);
    const auto kept = std::ranges::find(idle_, kind, [](const auto& idle) { return idle->kind_; });
    if (kept != idle_.end()) {
      decoder = std::move(*kept);
      idle_.erase(kept);
      return decoder;
    }
  }
  decoder = std::make_unique<Decoder>(own, stream.time_base, gpu, threads);
  decoder->kind_ = std::move(kind);
  // The others cost little to start, or may remember more of a file.
  constexpr AVCodecID kForgetful[] = {AV_CODEC_ID_H264, AV_CODEC_ID_HEVC, AV_CODEC_ID_VP8,
                                      AV_CODEC_ID_VP9, AV_CODEC_ID_AV1};
  decoder->is_reusable_ = std::ranges::count(kForgetful, own.codec_id) > 0;
  return decoder;
}

void DecoderShelf::put(std::unique_ptr<Decoder> decoder) {
  if (!decoder->is_reusable_ || !decoder->has_frames_ || decoder->has_met_damage_ ||
      decoder->is_refused_)
    return;
  decoder->has_frames_ = false;
  decoder->owes_extradata_ = decoder->codec_->codec_id == AV_CODEC_ID_H264 ||
                             decoder->codec_->codec_id == AV_CODEC_ID_HEVC;
  const std::lock_guard lock(mutex_);
  idle_.push_front(std::move(decoder));
  if (idle_.size() <= capacity_) return;
  decoder = std::move(idle_.back());  // It ends after the lock is released.
  idle_.pop_back();
}

}  // namespace cudatensor::gst
