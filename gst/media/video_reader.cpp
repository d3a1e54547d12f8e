#include "gst/media/video_reader.hpp"

#include <deque>

#include "gst/media/decoder.hpp"
#include "gst/media/demuxer.hpp"
#include "gst/media/frame_maker.hpp"

namespace cudatensor::gst {
namespace {

constexpr int64_t kSecond = GST_SECOND;

class VideoReader final : public Reader {
 public:
  VideoReader(Bytes& bytes, std::span<const uint8_t> head, const Request& request)
      : bytes_(bytes), head_(head.begin(), head.end()), path_(request.path) {
    demuxer_.emplace(bytes_, head_, path_);
    AVStream& stream = demuxer_->stream();
    if (const char* name = request.find_gpu ? gpu_decoder_for(*stream.codecpar) : nullptr) {
      if (const auto found = request.find_gpu(name)) gpu_.emplace(*found);
    }
    decoder_.emplace(stream, gpu_ ? &*gpu_ : nullptr, demuxer_->is_of_pictures());
    maker_.emplace(gpu_ ? &*gpu_ : nullptr);
    const bool is_animation = demuxer_->is("gif") || demuxer_->is("apng");
    is_single_ = !request.animates && (is_animation || demuxer_->is_of_pictures());
    facts_.is_picture = is_single_ || (demuxer_->is_of_pictures() &&
                                       stream.codecpar->codec_id != AV_CODEC_ID_MJPEG);
    if (!facts_.is_picture) rate_ = av_guess_frame_rate(&demuxer_->file(), &stream, nullptr);
    if (const int64_t duration = demuxer_->file().duration; duration > 0 && !facts_.is_picture)
      facts_.duration = av_rescale_q(duration, {1, AV_TIME_BASE}, av::kNanoseconds);
    begin();
    // An animation's frames build on all those before them.
    can_jump_ &= !is_animation && bytes.size();
  }

  std::optional<Decoded> next() override {
    if (ahead_.empty() && (is_single_ || !decode())) return std::nullopt;
    const Timed own = std::move(ahead_.front());
    ahead_.pop_front();
    Decoded frame = maker_->make(*own.frame, demuxer_->file(), demuxer_->stream(), rate_);
    frame.time = own.time;
    if (!facts_.is_picture) frame.duration = own.duration;
    return frame;
  }

  void seek(int64_t time, bool to_key_frame) override {
    time = std::min(time, INT64_MAX / 4);
    // An index goes by decoding times, and some formats have none, so a jump can land too late.
    jump(time);
    for (int64_t back = kSecond / 4;
         !is_at_start_ && (ahead_.empty() || ahead_.front().time > time); back *= 4)
      jump(time - back);
    while (!to_key_frame && !ahead_.empty() && ahead_.front().time < time) {
      const bool is_over = decode() ? ahead_.back().time <= time : time >= last_->end();
      if (!is_over) break;
      ahead_.pop_front();
    }
  }

 private:
  struct Span {
    int64_t time;
    int64_t duration;

    int64_t end() const { return time + duration; }
  };
  struct Timed : Span {
    av::Owned<AVFrame> frame;
  };

  // The first frame fixes the file's times.
  void begin() {
    const char* codec = avcodec_get_name(demuxer_->stream().codecpar->codec_id);
    waiting_ = demuxer_->next();
    const int64_t offset = waiting_ ? demuxer_->gstreamer_offset(*waiting_) : 0;
    const bool has_pts = waiting_ && waiting_->pts != AV_NOPTS_VALUE;
    can_jump_ = has_pts;
    require(decode(), "it holds no frame that can be decoded; its ", codec,
            " data is truncated or damaged");
    Timed& first = ahead_.front();
    // An MP4 may start with a pause.
    origin_ = demuxer_->is("mov") ? std::min<int64_t>(first.time, 0) : first.time;
    first.time = last_->time -= origin_;
    first_time_ = first.time;
    facts_.pts_offset = std::max(has_pts ? origin_ + offset : 0, -first.time);
  }

  // To a key frame at about that time, or else to the start.
  void jump(int64_t time) {
    ahead_.clear();
    waiting_.reset();
    last_.reset();
    shift_ = 0;
    is_at_start_ = !can_jump_ || time <= first_time_ ||
                   !demuxer_->seek(av_rescale_q(time + origin_, av::kNanoseconds,
                                                demuxer_->stream().time_base));
    if (is_at_start_) demuxer_.emplace(bytes_, head_, path_);
    // In an MPEG program stream, not every frame has a time.
    const auto is_entry = [](const AVPacket& own) {
      return (own.flags & AV_PKT_FLAG_KEY) != 0 && own.pts != AV_NOPTS_VALUE;
    };
    while (!is_at_start_ && (waiting_ = demuxer_->next()) && !is_entry(*waiting_)) continue;
    decoder_->flush();
    decode();
  }

  // Adds a frame to those ahead, unless the file has ended.
  bool decode() {
    av::Owned<AVFrame> frame =
        decoder_->next([&] { return waiting_ ? std::move(waiting_) : demuxer_->next(); });
    if (!frame) {
      facts_.is_damaged |= decoder_->has_met_damage() || demuxer_->is_cut_short();
      return false;
    }
    last_ = span_of(*frame);
    ahead_.push_back({*last_, std::move(frame)});
    return true;
  }

  Span span_of(const AVFrame& frame) {
    // Far beyond any real file's, and such that sums of them do not overflow.
    const auto in_nanoseconds = [&](int64_t time) {
      return std::clamp(av_rescale_q(time, demuxer_->stream().time_base, av::kNanoseconds),
                        -INT64_MAX / 4, INT64_MAX / 4);
    };
    Span own{last_ ? last_->end() : first_time_, in_nanoseconds(av::duration_of(frame))};
    if (own.duration <= 0)
      own.duration =
          rate_.num > 0 ? av_rescale_q(1, av_inv_q(rate_), av::kNanoseconds) : kSecond / 25;
    if (frame.best_effort_timestamp == AV_NOPTS_VALUE) return own;
    const int64_t told = in_nanoseconds(frame.best_effort_timestamp) - origin_ + shift_;
    // Where two transport streams were joined, the times go on from the first's.
    const bool has_jumped = last_ && (demuxer_->file().iformat->flags & AVFMT_TS_DISCONT) != 0 &&
                            (told < last_->time - kSecond / 10 || told > own.time + 10 * kSecond);
    if (has_jumped) {
      shift_ += own.time - told;
      can_jump_ = false;
    } else {
      own.time = last_ ? std::max(told, last_->time + 1) : told;
    }
    return own;
  }

  Bytes& bytes_;
  const std::vector<uint8_t> head_;
  const std::string path_;
  std::optional<GpuDecoding> gpu_;
  std::optional<Demuxer> demuxer_;
  std::optional<Decoder> decoder_;
  std::optional<FrameMaker> maker_;
  AVRational rate_{0, 1};
  bool is_single_ = false;
  bool can_jump_ = false;
  int64_t origin_ = 0;  // FFmpeg's time of the file's start.
  int64_t first_time_ = 0;

  av::Owned<AVPacket> waiting_;
  std::deque<Timed> ahead_;
  std::optional<Span> last_;
  int64_t shift_ = 0;
  bool is_at_start_ = true;
};

}  // namespace

bool is_video_of_pictures(std::span<const uint8_t> head, const std::string& path) {
  // Phones also put several JPEGs into one file, so only the name can tell.
  return av_match_ext(path.c_str(), "mjpg,mjpeg") != 0 || is_animated_png(head);
}

std::unique_ptr<Reader> open_video(Bytes& bytes, std::span<const uint8_t> head,
                                   const Reader::Request& request) {
  return std::make_unique<VideoReader>(bytes, head, request);
}

}  // namespace cudatensor::gst
