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

#include <gst/gst.h>

#include <memory>
#include <mutex>
#include <new>
#include <string>

#include "kernels/resize/picture.hpp"

namespace cudatensor::gst::av {

struct Free {
  void operator()(AVBufferRef* own) const { av_buffer_unref(&own); }
  void operator()(AVCodecContext* own) const { avcodec_free_context(&own); }
  void operator()(AVCodecParameters* own) const { avcodec_parameters_free(&own); }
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

/// Or FFmpeg would print on standard error.
inline void log_to_gstreamer() {
  static GstDebugCategory* category = nullptr;
  static std::once_flag once;
  std::call_once(once, [] {
    GST_DEBUG_CATEGORY_INIT(category, "cudatensor-ffmpeg", 0, "FFmpeg's libraries");
    av_log_set_callback([](void*, int level, const char* format, va_list arguments) {
      const GstDebugLevel own = level <= AV_LOG_WARNING ? GST_LEVEL_WARNING : GST_LEVEL_LOG;
      if (own <= gst_debug_category_get_threshold(category))
        gst_debug_log_valist(category, own, "", "", 0, nullptr, format, arguments);
    });
  });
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
inline void copy_display_matrix(const AVStream& /*from*/, AVStream& /*to*/) {
}  // It is in the codec's parameters.
#else
inline int64_t duration_of(const AVFrame& frame) { return frame.pkt_duration; }
inline bool is_key(const AVFrame& frame) { return frame.key_frame != 0; }
inline bool is_interlaced(const AVFrame& frame) { return frame.interlaced_frame != 0; }
inline bool has_top_field_first(const AVFrame& frame) { return frame.top_field_first != 0; }
inline const uint8_t* display_matrix_of(const AVStream& stream) {
  return av_stream_get_side_data(&stream, AV_PKT_DATA_DISPLAYMATRIX, nullptr);
}
inline void copy_display_matrix(const AVStream& from, AVStream& to) {
  constexpr size_t kBytes = 36;
  const uint8_t* matrix = display_matrix_of(from);
  if (uint8_t* own = matrix != nullptr
                         ? av_stream_new_side_data(&to, AV_PKT_DATA_DISPLAYMATRIX, kBytes)
                         : nullptr)
    memcpy(own, matrix, kBytes);
}
#endif

}  // namespace cudatensor::gst::av
