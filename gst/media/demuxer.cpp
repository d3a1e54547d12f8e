#include "gst/media/demuxer.hpp"

#include <gst/base/gsttypefindhelper.h>

#include <algorithm>

namespace cudatensor::gst {
namespace {

// GStreamer's name for the kind of file; empty if it has none. Throws if that finds a picture too
// large, which FFmpeg would read whole before it looked at the header.
std::string checked_type_of(std::span<const uint8_t> head) {
  const Ref type(gst_type_find_helper_for_data(nullptr, head.data(), head.size(), nullptr));
  if (!type) return {};
  const GstStructure* header = gst_caps_get_structure(type.get(), 0);
  if (Size size; gst_structure_get(header, "width", G_TYPE_INT, &size.width, "height", G_TYPE_INT,
                                   &size.height, nullptr))
    check_size("its header", "the picture", size);
  return gst_structure_get_name(header);
}

// FFmpeg also makes video of a song's cover, and of any text.
bool is_footage(const AVStream* stream) {
  constexpr AVCodecID kTexts[] = {AV_CODEC_ID_ANSI, AV_CODEC_ID_BINTEXT, AV_CODEC_ID_IDF,
                                  AV_CODEC_ID_XBIN};
  return stream->codecpar->codec_type == AVMEDIA_TYPE_VIDEO &&
         (stream->disposition & AV_DISPOSITION_ATTACHED_PIC) == 0 &&
         std::ranges::count(kTexts, stream->codecpar->codec_id) == 0;
}

constexpr uint8_t kSyncByte = 0x47;
constexpr int kTransportPacket = 188;

}  // namespace

bool is_animated_png(std::span<const uint8_t> head) {
  if (head[0] != 0x89) return false;
  std::vector<uint8_t> padded(head.size() + AVPROBE_PADDING_SIZE);
  std::ranges::copy(head, padded.begin());
  const AVProbeData data{"", padded.data(), static_cast<int>(head.size())};
  return av_probe_input_format(&data, 1) == av_find_input_format("apng");
}

int Demuxer::Input::open(const std::string& path, const AVInputFormat* format,
                         const char* options) {
  constexpr int kBufferBytes = 64 << 10;
  const auto read = [](void* own, uint8_t* to, int count) {
    const int64_t got = static_cast<Cursor*>(own)->read(to, count);
    return got > 0 ? static_cast<int>(got) : got == 0 ? AVERROR_EOF : AVERROR_EXIT;
  };
  const auto seek = [](void* data, int64_t offset, int whence) {
    auto& own = *static_cast<Cursor*>(data);
    return whence == AVSEEK_SIZE ? own.bytes().size().value_or(-1)
                                 : own.seek(offset, whence & ~AVSEEK_FORCE);
  };
  io = av::own(avio_alloc_context(static_cast<uint8_t*>(av_malloc(kBufferBytes)), kBufferBytes, 0,
                                  &cursor, read, nullptr, cursor.bytes().size() ? +seek : nullptr));
  AVFormatContext* context = av::own(avformat_alloc_context()).release();
  context->pb = io.get();
  context->interrupt_callback = {
      [](void* own) -> int { return static_cast<Cursor*>(own)->has_failed(); }, &cursor};
  // A playlist may name other files, which are on a network only if it is, and it is not long
  // waited on to grow.
  AVDictionary* given = nullptr;
  av_dict_parse_string(&given, options, "=", ":", 0);
  av_dict_set(&given, "protocol_whitelist",
              path.starts_with("http") ? "http,https,httpproxy,tcp,tls,crypto" : "file,crypto", 0);
  av_dict_set(&given, "m3u8_hold_counters", "2", 0);
  av_dict_set(&given, "live_start_index", "0", 0);
  const int status = avformat_open_input(&context, path.c_str(), format, &given);
  av_dict_free(&given);
  file.reset(context);
  cursor.check();
  return status;
}

Demuxer::Demuxer(Bytes& bytes, std::span<const uint8_t> head, const std::string& path,
                 bool is_for_times)
    : path_(path), input_(bytes) {
  av::log_to_gstreamer();
  // FFmpeg's own probe reads too little to get past a PNG's colour profile.
  const AVInputFormat* format = is_animated_png(head) ? av_find_input_format("apng") : nullptr;
  // It takes "image2" for any file with the name of a picture, which only TGA and some PNM need.
  const bool goes_by_name = av_match_ext(path.c_str(), "tga") != 0 || head[0] == 'P';
  if (input_.open(path, format, "") < 0 || (is("image2") && !goes_by_name)) {
    const std::string type = checked_type_of(head);
    require(!type.empty(), "it is not a picture or a video of any known kind");
    require(type.starts_with("video/") || type.starts_with("image/"), "it is ", type,
            ", which cannot be read as a picture or a video");
    throw InvalidArgument(
        concat("it is ", type, " that is truncated, damaged or of a rare variant"));
  }
  if (is_of_pictures()) checked_type_of(head);
  // FFmpeg would take a BMP that lacks its last bytes for one without row padding, and skew it.
  require(!is("bmp_pipe") || AV_RL32(&head[2]) <= bytes.size().value_or(INT64_MAX),
          "it is a BMP picture that is truncated");
  choose_stream(is_for_times);
}

void Demuxer::choose_stream(bool is_for_times) {
  const auto choose = [&] {
    const std::span streams(file().streams, file().nb_streams);
    const auto found = std::ranges::find_if(streams, is_footage);
    stream_ = found != streams.end() ? *found : nullptr;
    if (stream_ != nullptr && stream_->codecpar->width > 0 && stream_->codecpar->height > 0)
      check_size("its header", "the picture",
                 {stream_->codecpar->width, stream_->codecpar->height});
  };
  choose();
  // This decodes a frame, which for a picture would be all of the work once more.
  if (!is_of_pictures() && !(is_for_times && is("mov")))
    avformat_find_stream_info(&file(), nullptr);
  input_.cursor.check();
  choose();
  require(stream_ != nullptr, "it holds no video; its format is ", file().iformat->name);
  // Elsewhere the other streams tell whether the file lasts as long as its header says.
  for (AVStream* other : std::span(file().streams, file().nb_streams)) {
    if (other != stream_ && is("mov")) other->discard = AVDISCARD_ALL;
  }
}

av::Owned<AVPacket> Demuxer::next() {
  av::Owned<AVPacket> packet = av::own(av_packet_alloc());
  for (int status = 0; status != AVERROR_EOF; av_packet_unref(packet.get())) {
    status = av_read_frame(&file(), packet.get());
    input_.cursor.check();
    if (status == AVERROR(EAGAIN)) continue;
    // The GIF demuxer gives this at any end.
    has_flaw_ |= status < 0 && status != AVERROR_EOF && !is("gif");
    if (status < 0) break;
    const int64_t start = packet->pts != AV_NOPTS_VALUE ? packet->pts : packet->dts;
    if (start != AV_NOPTS_VALUE) {
      reached_ = std::max(reached_, av_rescale_q(av_sat_add64(start, packet->duration),
                                                 file().streams[packet->stream_index]->time_base,
                                                 av::kNanoseconds));
    }
    if (packet->stream_index != stream_->index) continue;
    // In a transport stream it marks any gap in the counters, as where two were joined.
    has_flaw_ |= (packet->flags & AV_PKT_FLAG_CORRUPT) != 0 && !is("mpegts");
    bytes_used_ = packet->pos + packet->size;
    return packet;
  }
  return nullptr;
}

bool Demuxer::seek(int64_t time) {
  reached_ = INT64_MIN;
  bytes_used_ = 0;
  const int status = av_seek_frame(&file(), stream_->index, time, AVSEEK_FLAG_BACKWARD);
  input_.cursor.check();
  return status >= 0;
}

int64_t Demuxer::gstreamer_offset(const AVPacket& first) {
  if (is("mpegts")) {
    const int64_t clock = first_clock_reference().value_or(first.dts);
    if (first.dts == AV_NOPTS_VALUE) return 0;
    // The clock has 33 bits, and FFmpeg unwraps only the timestamps.
    const int64_t lead = (first.dts - clock) & ((int64_t{1} << 33) - 1);
    return av_rescale_q((lead >> 32 == 0 ? lead : 0) - first.dts, stream_->time_base,
                        av::kNanoseconds);
  }
  // For MP4 that is the time before the edit list, which FFmpeg tells only if it is to ignore it.
  Input raw(input_.cursor.bytes());
  if (!is("mov") || first.dts == AV_NOPTS_VALUE || !raw.cursor.bytes().size() ||
      raw.open(path_, file().iformat, "ignore_editlist=1") < 0 ||
      stream_->index >= static_cast<int>(raw.file->nb_streams))
    return 0;
  AVStream* uncut = raw.file->streams[stream_->index];
  for (int i = 0; const AVIndexEntry* entry = avformat_index_get_entry(uncut, i); ++i) {
    if (entry->pos != first.pos) continue;
    // Where frames are shown before they are decoded, FFmpeg starts below 0, and GStreamer at 0.
    const int64_t start = std::min<int64_t>(avformat_index_get_entry(uncut, 0)->timestamp, 0);
    return av_rescale_q(av_sat_sub64(av_sat_sub64(entry->timestamp, start), first.dts),
                        stream_->time_base, av::kNanoseconds);
  }
  return 0;
}

int Demuxer::transport_packet_size() const {
  int64_t size = 0;
  av_opt_get_int(&file(), "ts_packetsize", AV_OPT_SEARCH_CHILDREN, &size);
  return std::max(static_cast<int>(size), kTransportPacket);
}

// At 90 kHz. FFmpeg does not tell it.
std::optional<int64_t> Demuxer::first_clock_reference() {
  std::vector<uint8_t> head(size_t{256} << 10);
  head.resize(input_.cursor.bytes().size() ? input_.cursor.bytes().read(0, head) : 0);
  const size_t step = transport_packet_size();
  for (size_t at = 0; at + step < head.size();) {
    const uint8_t* packet = &head[at];
    const bool is_packet = packet[0] == kSyncByte && packet[step] == kSyncByte;
    if (is_packet && (packet[3] & 0x20) != 0 && packet[4] >= 7 && (packet[5] & 0x10) != 0)
      return static_cast<int64_t>(AV_RB64(packet + 6) >> 31);
    at += is_packet ? step : 1;
  }
  return std::nullopt;
}

bool Demuxer::is_cut_short() {
  Bytes& bytes = input_.cursor.bytes();
  const int64_t size = bytes.size().value_or(INT64_MAX);
  const int entries = avformat_index_get_entries_count(stream_);
  if (has_flaw_ ||
      (is("mov") && entries > 0 && avformat_index_get_entry(stream_, entries - 1)->pos >= size))
    return true;
  if (is("mov") || is_of_pictures() || !bytes.size()) return false;
  if (is("yuv4mpegpipe")) return bytes_used_ > 0 && bytes_used_ < size;
  std::string tail(std::min<int64_t>(size, is("mpegts") ? kTransportPacket : 1024), '\0');
  bytes.read(size - std::ssize(tail), {reinterpret_cast<uint8_t*>(tail.data()), tail.size()});
  if (is("gif")) return tail.find("\0;", 0, 2) == std::string::npos && !tail.ends_with(';');

  if (file().duration_estimation_method == AVFMT_DURATION_FROM_STREAM && reached_ != INT64_MIN) {
    // For a short AVI, FFmpeg scales the duration down.
    const int64_t frames =
        is("avi") ? av_rescale_q(stream_->nb_frames, stream_->time_base, av::kNanoseconds) : 0;
    const int64_t promised =
        std::max(frames, av_rescale_q(file().duration, {1, AV_TIME_BASE}, av::kNanoseconds));
    // Not every muxer counts the last frame alike.
    constexpr int64_t kSlack = GST_SECOND / 10;
    const AVRational rate = av_guess_frame_rate(&file(), stream_, nullptr);
    const int64_t frame =
        rate.num > 0 ? av_rescale_q(1, av_inv_q(rate), av::kNanoseconds) : GST_SECOND;
    return reached_ <
           promised - std::max(kSlack, std::min<int64_t>(promised / 20, GST_SECOND)) - frame;
  }
  // With no duration to go by, the last bytes may tell.
  if (is("mpegts") && transport_packet_size() < 204) return tail[0] != kSyncByte;
  return stream_->codecpar->codec_id != AV_CODEC_ID_RAWVIDEO &&
         std::ranges::count(tail, 0) == std::ssize(tail);
}

}  // namespace cudatensor::gst
