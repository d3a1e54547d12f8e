// FFmpeg's libraries, and ownership of their objects.
#pragma once

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/avstring.h>
#include <libavutil/intreadwrite.h>
#include <libavutil/opt.h>
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>
}

#include <memory>
#include <new>
#include <string>

#include "kernels/resize/picture.hpp"

namespace cudatensor::gst::av {

struct Free {
  void operator()(AVBufferRef* own) const { av_buffer_unref(&own); }
  void operator()(AVCodecContext* own) const { avcodec_free_context(&own); }
  void operator()(AVFormatContext* own) const { avformat_close_input(&own); }
  void operator()(AVFrame* own) const { av_frame_free(&own); }
  void operator()(AVPacket* own) const { av_packet_free(&own); }
  void operator()(SwsContext* own) const { sws_freeContext(own); }
  void operator()(AVIOContext* own) const {
    av_free(own->buffer);
    avio_context_free(&own);
  }
};

template <class T>
using Owned = std::unique_ptr<T, Free>;

/// For what has just been allocated.
template <class T>
Owned<T> own(T* made) {
  if (made == nullptr) throw std::bad_alloc();
  return Owned<T>(made);
}

inline std::string text_of(int error) {
  char text[AV_ERROR_MAX_STRING_SIZE] = {};
  av_strerror(error, text, sizeof(text));
  return text;
}

inline constexpr AVRational kNanoseconds{1, 1'000'000'000};
inline constexpr int64_t kMostPixels = int64_t{kMaxSide} * kMaxSide;

// What FFmpeg 6.1 has moved.
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 31, 100)
inline int64_t duration_of(const AVFrame& frame) { return frame.duration; }
inline bool is_key(const AVFrame& frame) { return (frame.flags & AV_FRAME_FLAG_KEY) != 0; }
inline bool is_interlaced(const AVFrame& frame) {
  return (frame.flags & AV_FRAME_FLAG_INTERLACED) != 0;
}
inline bool has_top_field_first(const AVFrame& frame) {
  return (frame.flags & AV_FRAME_FLAG_TOP_FIELD_FIRST) != 0;
}
inline const uint8_t* display_matrix_of(const AVStream& stream) {
  const AVPacketSideData* found =
      av_packet_side_data_get(stream.codecpar->coded_side_data, stream.codecpar->nb_coded_side_data,
                              AV_PKT_DATA_DISPLAYMATRIX);
  return found != nullptr ? found->data : nullptr;
}
#else
inline int64_t duration_of(const AVFrame& frame) { return frame.pkt_duration; }
inline bool is_key(const AVFrame& frame) { return frame.key_frame != 0; }
inline bool is_interlaced(const AVFrame& frame) { return frame.interlaced_frame != 0; }
inline bool has_top_field_first(const AVFrame& frame) { return frame.top_field_first != 0; }
inline const uint8_t* display_matrix_of(const AVStream& stream) {
  return av_stream_get_side_data(&stream, AV_PKT_DATA_DISPLAYMATRIX, nullptr);
}
#endif

}  // namespace cudatensor::gst::av
