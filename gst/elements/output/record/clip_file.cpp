#include "gst/elements/output/record/clip_file.hpp"

#include <algorithm>
#include <utility>

#include "tensor/error.hpp"

namespace cudatensor::gst {
namespace {

constexpr AVRational kTicks{1, 90'000};

}  // namespace

bool ClipFile::write_until(int64_t time) {
  if (!muxer_) begin();
  if (!muxer_) return false;
  const int64_t end = av_rescale_q(time - *start_, av::kNanoseconds, kTicks);
  while ((next_ || (next_ = next_in_order())) && (next_->dts <= end || !held_)) {
    if (held_) last_duration_ = next_->dts - held_->dts;
    write(std::exchange(held_, std::move(next_)));
  }
  flush();
  return next_ != nullptr;
}

void ClipFile::finish() {
  require(held_ != nullptr, "its source has sent no key frame to start from");
  write(std::move(held_));
  flush();
  check(av_write_trailer(muxer_.get()));
  file_.append(unwritten_);
}

void ClipFile::begin() {
  constexpr size_t kLookAhead = 32;
  while (av::Owned<AVPacket> packet = ahead_.size() < kLookAhead ? read() : nullptr) {
    const auto later =
        std::ranges::count_if(ahead_, [&](const auto& own) { return own->pts > packet->pts; });
    delay_ = std::max(delay_, later);
    ahead_.push_back(std::move(packet));
  }
  if (ahead_.empty()) return;
  for (int64_t i = 1; i <= delay_; ++i) unused_times_.push(-i * last_duration_);

  constexpr int kBufferBytes = 64 << 10;
  const auto collect = [](void* own, auto* bytes, int count) {
    static_cast<std::string*>(own)->append(bytes, bytes + count);
    return count;
  };
  io_ = av::own(avio_alloc_context(static_cast<uint8_t*>(av_malloc(kBufferBytes)), kBufferBytes, 1,
                                   &unwritten_, nullptr, collect, nullptr));
  AVFormatContext* made = nullptr;
  check(avformat_alloc_output_context2(&made, nullptr, "mp4", nullptr));
  muxer_.reset(made);
  muxer_->pb = io_.get();
  AVStream* stream = avformat_new_stream(made, nullptr);
  if (stream == nullptr) throw std::bad_alloc();
  reel_->describe(*stream);
  const AVCodecID codec = stream->codecpar->codec_id;
  require(avformat_query_codec(made->oformat, codec, FF_COMPLIANCE_NORMAL) == 1,
          "its source sends ", avcodec_get_name(codec), ", which an MP4 cannot hold");
  // Apple's players take H.265 under no other tag.
  stream->codecpar->codec_tag = codec == AV_CODEC_ID_HEVC ? MKTAG('h', 'v', 'c', '1') : 0;
  stream->time_base = kTicks;
  check(av_opt_set(made->priv_data, "movflags",
                   "empty_moov+delay_moov+default_base_moof+frag_custom", 0));
  check(avformat_write_header(made, nullptr));
}

// From a key frame on, without the frames that are shown before it, and in ticks since it.
av::Owned<AVPacket> ClipFile::read() {
  while (av::Owned<AVPacket> packet = reel_->next()) {
    if (!start_ && (packet->flags & AV_PKT_FLAG_KEY) != 0) start_ = packet->pts;
    if (!start_ || packet->pts < *start_) continue;
    packet->pts = av_rescale_q(av_sat_sub64(packet->pts, *start_), av::kNanoseconds, kTicks);
    return packet;
  }
  return nullptr;
}

av::Owned<AVPacket> ClipFile::next_in_order() {
  av::Owned<AVPacket> packet = ahead_.empty() ? read() : std::move(ahead_.front());
  if (!ahead_.empty()) ahead_.pop_front();
  if (!packet) return nullptr;
  unused_times_.push(packet->pts);
  packet->dts = last_dts_ = std::max(unused_times_.top(), last_dts_ + 1);
  unused_times_.pop();
  packet->pts = std::max(packet->pts, packet->dts);
  return packet;
}

void ClipFile::write(av::Owned<AVPacket> packet) {
  if (!packet) return;
  packet->stream_index = 0;
  packet->duration = last_duration_;
  check(av_write_frame(muxer_.get(), packet.get()));
  constexpr int kLongestFragment = 60;
  if (++in_fragment_ == kLongestFragment) flush();
}

void ClipFile::flush() {
  if (std::exchange(in_fragment_, 0) == 0) return;
  // The first time, one call writes only the header.
  for (int call = 0; call < 2; ++call) check(av_write_frame(muxer_.get(), nullptr));
  avio_flush(io_.get());
  file_.append(std::exchange(unwritten_, {}));
}

void ClipFile::check(int status) {
  require(status >= 0, "FFmpeg cannot put its stream into an MP4: ", av::text_of(status));
}

}  // namespace cudatensor::gst
