#include "gst/media/video_reader.hpp"

#include <algorithm>
#include <deque>

#include "gst/media/decoder.hpp"
#include "gst/media/demuxer.hpp"
#include "gst/media/frame_maker.hpp"

namespace cudatensor::gst {
namespace {

constexpr int64_t kSecond = GST_SECOND;

// From one frame to the next of a transport stream.
bool is_a_break(int64_t step) { return step < -kSecond / 10 || step > 10 * kSecond; }

class VideoReader final : public Reader {
 public:
  VideoReader(Bytes& bytes, std::span<const uint8_t> head, const Request& request)
      : bytes_(bytes), head_(head.begin(), head.end()), path_(request.path), shelf_(request.shelf) {
    demuxer_.emplace(bytes_, head_, path_);
    AVStream& stream = demuxer_->stream();
    if (const char* name = request.find_gpu ? gpu_decoder_for(*stream.codecpar) : nullptr) {
      if (const auto found = request.find_gpu(name)) gpu_.emplace(*found);
    }
    const GpuDecoding* gpu = gpu_ ? &*gpu_ : nullptr;
    const int threads = demuxer_->is_of_pictures() ? 1 : request.threads;
    decoder_ = shelf_ != nullptr
                   ? shelf_->take(stream, gpu, threads)
                   : std::make_unique<Decoder>(*stream.codecpar, stream.time_base, gpu, threads);
    maker_.emplace(gpu);
    const bool is_animation = demuxer_->is("gif") || demuxer_->is("apng");
    const bool is_still =
        demuxer_->is_of_pictures() && stream.codecpar->codec_id != AV_CODEC_ID_MJPEG;
    is_single_ = !request.animates && (is_animation || is_still);
    facts_.is_picture = is_single_ || is_still;
    if (!facts_.is_picture) rate_ = av_guess_frame_rate(&demuxer_->file(), &stream, nullptr);
    if (const int64_t duration = demuxer_->file().duration; duration > 0 && !facts_.is_picture)
      facts_.duration = av_rescale_q(duration, {1, AV_TIME_BASE}, av::kNanoseconds);
    begin();
    // An animation's frames build on all those before them.
    can_jump_ &= !is_animation && bytes.size();
  }

  ~VideoReader() override {
    ahead_.clear();
    if (shelf_ != nullptr) shelf_->put(std::move(decoder_));
  }

  std::optional<Decoded> next() override {
    if (ahead_.empty() && (is_single_ || !decode())) return std::nullopt;
    const Timed own = std::move(ahead_.front());
    ahead_.pop_front();
    const AVStream& stream = demuxer_->stream();
    Decoded frame =
        maker_->make(*own.frame, {rate_, stream.sample_aspect_ratio, av::display_matrix_of(stream),
                                  stream.codecpar->codec_id});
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
    if (!to_key_frame) drop_until(time);
  }

  FrameIndex index() override {
    require(bytes_.size().has_value(), "it is a pipe, whose frames cannot be counted ahead");
    if (std::optional<FrameIndex> of_packets = index_of_packets()) return *std::move(of_packets);
    FrameIndex all;
    for (jump(first_time_); !ahead_.empty() || decode(); ahead_.pop_front()) {
      all.frames.push_back({ahead_.front().time, av::is_key(*ahead_.front().frame)});
      all.end = ahead_.front().end();
    }
    jump(first_time_);
    return all;
  }

  void skip_to(int64_t time, int64_t key_time) override {
    if (last_ && key_time > last_->end() && can_jump()) return seek(time, false);
    if (ahead_.empty()) decode();
    drop_until(time);
  }

  void want_only(const Samples& samples) override {
    is_scanned_ |= samples.index.is_of_packets;
    if (!samples.index.may_skip) return;
    for (const size_t place : samples.chosen) wanted_.push_back(samples.index.frames[place].time);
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

  // Where two transport streams were joined, a time may be in both. Only a look at them all tells.
  bool can_jump() {
    if (can_jump_ && may_be_joined() && !is_scanned_) scan([](const AVPacket&) {});
    return can_jump_;
  }

  // Shows each packet to `note`, up to any break. Returns whether the file is whole.
  template <class Note>
  bool scan(const Note& note) {
    is_scanned_ = true;
    Demuxer all(bytes_, head_, path_, true);
    std::optional<int64_t> before;
    for (av::Owned<AVPacket> packet; can_jump_ && (packet = all.next());) {
      note(*packet);
      if (packet->dts == AV_NOPTS_VALUE || !may_be_joined()) continue;
      const int64_t time = in_nanoseconds(packet->dts);
      can_jump_ = !before || !is_a_break(time - *before);
      before = time;
    }
    return can_jump_ && !all.is_cut_short();
  }

  // None unless each packet is one frame, and has its time.
  std::optional<FrameIndex> index_of_packets() {
    const AVCodecParameters& coding = *demuxer_->stream().codecpar;
    // VP8 has packets that are never shown, and a field may be a packet.
    if (!can_jump_ || coding.codec_id == AV_CODEC_ID_VP8 ||
        coding.field_order > AV_FIELD_PROGRESSIVE)
      return std::nullopt;
    FrameIndex all{.is_of_packets = true};
    const bool is_whole = scan([&](const AVPacket& packet) {
      all.is_of_packets &= packet.pts != AV_NOPTS_VALUE;
      const int64_t time = time_of(packet);
      if ((packet.flags & AV_PKT_FLAG_DISCARD) != 0 || packet.size == 0 || time < first_time_)
        return;
      all.frames.push_back({time, (packet.flags & AV_PKT_FLAG_KEY) != 0});
      all.end = std::max(all.end, time + duration_from(packet.duration));
    });
    // A careless muxer stamps reordered frames in the order in which they are stored.
    all.may_skip = coding.video_delay == 0 ||
                   !std::ranges::is_sorted(all.frames, {}, &FrameIndex::Entry::time);
    std::ranges::sort(all.frames, {}, &FrameIndex::Entry::time);
    const bool has_twins =
        std::ranges::adjacent_find(all.frames, {}, &FrameIndex::Entry::time) != all.frames.end();
    if (all.frames.empty() || has_twins || !is_whole || !all.is_of_packets) return std::nullopt;
    return all;
  }

  void drop_until(int64_t time) {
    while (!ahead_.empty() && ahead_.front().time < time) {
      const bool is_over = decode() ? ahead_.back().time <= time : time >= last_->end();
      if (!is_over) break;
      ahead_.pop_front();
    }
  }

  // The first frame fixes the file's times.
  void begin() {
    const char* codec = avcodec_get_name(demuxer_->stream().codecpar->codec_id);
    waiting_ = demuxer_->next();
    const int64_t offset = waiting_ ? demuxer_->gstreamer_offset(*waiting_) : 0;
    const bool has_pts = waiting_ && waiting_->pts != AV_NOPTS_VALUE;
    can_jump_ = has_pts;
    decoder_->restart(waiting_.get());
    require(decode(), "it holds no frame that can be decoded; its ", codec,
            " data is truncated or damaged");
    Timed& first = ahead_.front();
    // An MP4's edit list may begin with a pause. Fragments from the middle of a stream have none.
    const bool may_pause = demuxer_->is("mov") && first.time + offset < kSecond;
    facts_.origin = may_pause ? std::min<int64_t>(first.time, 0) : first.time;
    first.time = last_->time -= facts_.origin;
    first_time_ = first.time;
    facts_.pts_offset = std::max(has_pts ? facts_.origin + offset : 0, -first.time);
  }

  // To a key frame at about that time, or else to the start.
  void jump(int64_t time) {
    ahead_.clear();
    waiting_.reset();
    last_.reset();
    shift_ = 0;
    is_at_start_ = time <= first_time_ || !can_jump() ||
                   !demuxer_->seek(av_rescale_q(time + facts_.origin, av::kNanoseconds,
                                                demuxer_->stream().time_base));
    if (is_at_start_) demuxer_.emplace(bytes_, head_, path_);
    // In an MPEG program stream, not every frame has a time.
    const auto is_entry = [](const AVPacket& own) {
      return (own.flags & AV_PKT_FLAG_KEY) != 0 && own.pts != AV_NOPTS_VALUE;
    };
    while ((waiting_ = demuxer_->next()) && !is_at_start_ && !is_entry(*waiting_)) continue;
    decoder_->restart(waiting_.get());
    decode();
  }

  // Adds a frame to those ahead, unless the file has ended.
  bool decode() {
    av::Owned<AVFrame> frame = decoder_->next([&] { return next_needed_packet(); });
    if (!frame) {
      facts_.is_damaged |= decoder_->has_met_damage() || demuxer_->is_cut_short();
      return false;
    }
    last_ = span_of(*frame);
    ahead_.push_back({*last_, std::move(frame)});
    return true;
  }

  av::Owned<AVPacket> next_needed_packet() {
    if (waiting_) return std::move(waiting_);
    av::Owned<AVPacket> packet = demuxer_->next();
    while (packet && !wanted_.empty() && !std::ranges::binary_search(wanted_, time_of(*packet)) &&
           decoder_->can_do_without(*packet))
      packet = demuxer_->next();
    return packet;
  }

  int64_t time_of(const AVPacket& packet) const {
    return in_nanoseconds(packet.pts) - facts_.origin;
  }

  int64_t in_nanoseconds(int64_t time) const {
    // Far beyond any real file's, and such that sums of them do not overflow.
    return std::clamp(av_rescale_q(time, demuxer_->stream().time_base, av::kNanoseconds),
                      -INT64_MAX / 4, INT64_MAX / 4);
  }

  int64_t duration_from(int64_t told) const {
    if (told > 0) return in_nanoseconds(told);
    return rate_.num > 0 ? av_rescale_q(1, av_inv_q(rate_), av::kNanoseconds) : kSecond / 25;
  }

  bool may_be_joined() const { return (demuxer_->file().iformat->flags & AVFMT_TS_DISCONT) != 0; }

  Span span_of(const AVFrame& frame) {
    Span own{last_ ? last_->end() : first_time_, duration_from(av::duration_of(frame))};
    if (frame.best_effort_timestamp == AV_NOPTS_VALUE) return own;
    const int64_t told = in_nanoseconds(frame.best_effort_timestamp) - facts_.origin + shift_;
    // Where two transport streams were joined, the times go on from the first's.
    if (last_ && wanted_.empty() && may_be_joined() && is_a_break(told - last_->time)) {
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
  DecoderShelf* const shelf_;
  std::optional<GpuDecoding> gpu_;
  std::optional<Demuxer> demuxer_;
  std::unique_ptr<Decoder> decoder_;
  std::optional<FrameMaker> maker_;
  AVRational rate_{0, 1};
  bool is_single_ = false;
  bool can_jump_ = false;
  bool is_scanned_ = false;
  int64_t first_time_ = 0;
  std::vector<int64_t> wanted_;  // Empty: all.

  av::Owned<AVPacket> waiting_;
  std::deque<Timed> ahead_;
  std::optional<Span> last_;
  int64_t shift_ = 0;
  bool is_at_start_ = true;
};

}  // namespace

bool is_video_of_pictures(std::span<const uint8_t> head, const Reader::Request& request) {
  // Phones also put several JPEGs into one file, so only the name can tell.
  return av_match_ext(request.path.c_str(), "mjpg,mjpeg") != 0 ||
         (request.animates && is_animated_png(head));
}

std::unique_ptr<Reader> open_video(Bytes& bytes, std::span<const uint8_t> head,
                                   const Reader::Request& request) {
  return std::make_unique<VideoReader>(bytes, head, request);
}

}  // namespace cudatensor::gst
