#pragma once

#include <string_view>

#include "gst/media/cursor.hpp"
#include "gst/media/libav.hpp"

namespace cudatensor::gst {

/// The packets of a file's first video stream, through libavformat. Times are in that stream's
/// units.
class Demuxer {
 public:
  /// `head` is the file's first bytes. Throws, naming its kind, if it holds no video. One that is
  /// only for the packets' times may know less about the stream.
  Demuxer(Bytes& bytes, std::span<const uint8_t> head, const std::string& path,
          bool is_for_times = false);

  AVFormatContext& file() const { return *input_.file; }
  AVStream& stream() const { return *stream_; }

  /// `name` is one of FFmpeg's for a format, such as "mov".
  bool is(const char* name) const { return av_match_name(name, file().iformat->name) != 0; }

  /// Such as BMP, of which FFmpeg makes a video.
  bool is_of_pictures() const {
    return is("image2") || std::string_view(file().iformat->name).ends_with("_pipe");
  }

  /// Null at the end.
  av::Owned<AVPacket> next();

  /// To a key frame at about that time. False if it has not moved.
  bool seek(int64_t time);

  /// In nanoseconds, what GStreamer's demuxers add to FFmpeg's times. It needs the first packet.
  int64_t gstreamer_offset(const AVPacket& first);

  /// Once next() has given null: whether the file stops before its own end.
  bool is_cut_short();

 private:
  struct Input {
    explicit Input(Bytes& bytes) : cursor(bytes) {}

    /// Reads the header, and returns FFmpeg's status. With no format, it is probed.
    int open(const std::string& path, const AVInputFormat* format, const char* options);

    Cursor cursor;
    av::Owned<AVIOContext> io;
    av::Owned<AVFormatContext> file;
  };

  void choose_stream(bool is_for_times);
  std::optional<int64_t> first_clock_reference();
  int transport_packet_size() const;

  std::string path_;
  Input input_;
  AVStream* stream_ = nullptr;
  bool has_flaw_ = false;
  int64_t bytes_used_ = 0;       // Up to the end of the latest packet.
  int64_t reached_ = INT64_MIN;  // The end of the latest packet of any stream, in nanoseconds.
};

/// Whether libavformat takes these first bytes for an animated PNG.
bool is_animated_png(std::span<const uint8_t> head);

}  // namespace cudatensor::gst
