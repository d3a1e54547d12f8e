#include "gst/elements/sources/urisrc/camera_player.hpp"

#include "gst/core/caps.hpp"
#include "gst/core/upstream_cuda.hpp"

namespace cudatensor::gst {

void CameraPlayer::play(Decoding decoding, const std::function<void()>& before_first_frame) try {
  if (decoding != connection_.decoding) close();
  connection_ = {decoding, &before_first_frame};
  if (gpu_) gpu_->memory = memory_for(pad_);
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  stream_.begin(segment, 0, gst_util_seqnum_next());
  while (const auto coding = backlog_.wait()) step(*coding);
} catch (const Flushing&) {
  watch_.fail({"downstream was flushed"});
} catch (const std::exception& error) {
  const bool is_of_gpu = dynamic_cast<const GpuRefusal*>(&error) != nullptr ||
                         dynamic_cast<const CudaError*>(&error) != nullptr;
  watch_.fail(
      {error.what(), GST_STREAM_ERROR, GST_STREAM_ERROR_DECODE, is_of_gpu && !watch_.has_frames()});
  close();
}

void CameraPlayer::step(const std::shared_ptr<const Coding>& coding) {
  const bool is_other = !coding || !coding_ || coding->kind != coding_->kind;
  if (is_other && !connection_.decoding_now.empty()) give_frames(nullptr, nullptr);
  if (!coding) return watch_.fail({"the stream ended"});
  if (is_other) open(coding);
  coding_ = coding;

  // The driver starts one decoder at a time anyway. By waiting here, a camera can then begin at its
  // newest key frame.
  static auto& starting = *new std::mutex;
  std::unique_lock turn(starting, std::defer_lock);
  if (is_new_) turn.lock();
  if (is_new_ && !watch_.wait_for_news(Watch::Clock::now())) return;
  if (std::optional<Unit> unit = backlog_.take(coding.get())) decode(*std::move(unit), turn);
}

void CameraPlayer::open(const std::shared_ptr<const Coding>& coding) {
  close();
  if (!coding->parameters) return;
  watch_.allow_for_start();
  const AVCodecParameters& stream = *coding->parameters;
  const bool is_jpeg = stream.codec_id == AV_CODEC_ID_MJPEG;
  const char* upstreams = gpu_decoder_for(stream);
  const bool may_use_gpu =
      is_jpeg
          ? gst_pad_peer_query(pad_, Ref(gst_query_new_context(kCudaContextType)).get()) != FALSE
          : upstreams != nullptr && is_usable(upstreams);
  if (may_use_gpu && connection_.decoding == Decoding::prefer_gpu) {
    if (!has_engine_) compute_.start({.backend = Backend::cuda});
    has_engine_ = true;
    if (is_jpeg) hardware_ = JpegHardware::of(compute_.engine().stream().device());
    if (!is_jpeg)
      gpu_.emplace(
          GpuDecoding{compute_.engine(), compute_.cuda_context(), pad_, memory_for(pad_), 1});
  }
  GST_CAT_INFO_OBJECT(owner_.category(), owner_.element(), "decoding %s %s",
                      avcodec_get_name(stream.codec_id),
                      gpu_        ? "with NVDEC"
                      : hardware_ ? "with nvJPEG"
                                  : "on the CPU");
  decoder_.emplace(stream, av::kNanoseconds, gpu_ ? &*gpu_ : nullptr, 1);
  maker_.emplace(gpu_ ? &*gpu_ : nullptr);
  is_new_ = gpu_.has_value();
}

void CameraPlayer::close() {
  maker_.reset();
  decoder_.reset();
  hardware_.reset();
  gpu_.reset();
  coding_.reset();
  is_new_ = false;
  connection_.decoding_now.clear();
}

void CameraPlayer::decode(Unit unit, std::unique_lock<std::mutex>& turn) {
  connection_.skipped += unit.origin.skipped;
  if (unit.raw || coding_->parameters->codec_id == AV_CODEC_ID_MJPEG) {
    std::optional<Decoded> frame =
        unit.raw ? Decoded{std::move(unit.raw), coding_->caps} : decode_jpeg(unit);
    if (frame) return push(*std::move(frame), unit);
  }
  auto& decoding_now = connection_.decoding_now;
  if (unit.follows_gap) {
    connection_.skipped += std::exchange(decoding_now, {}).size();
    decoder_->restart(unit.packet.get());
  }
  // Those of packets that gave no frame.
  constexpr size_t kMostHeld = 64;
  if (decoding_now.size() > kMostHeld) decoding_now.erase(decoding_now.begin());
  av::Owned<AVPacket> packet = std::move(unit.packet);
  decoding_now[packet->pts] = std::move(unit);
  give_frames(std::move(packet), &turn);
}

// With a null packet, all that the decoder still holds.
void CameraPlayer::give_frames(std::optional<av::Owned<AVPacket>> packet,
                               std::unique_lock<std::mutex>* turn) {
  for (;;) {
    const av::Owned<AVFrame> frame =
        decoder_->next([&] { return std::exchange(packet, std::nullopt); });
    if (std::exchange(is_new_, false) && turn != nullptr) turn->unlock();
    if (!frame) return;
    const auto unit = connection_.decoding_now.extract(frame->pts);
    if (unit && is_wanted())
      push(maker_->make(*frame, {coding_->rate, coding_->aspect}), unit.mapped());
  }
}

// None if libavcodec has to.
std::optional<Decoded> CameraPlayer::decode_jpeg(Unit& unit) {
  std::optional<Jpeg> jpeg =
      Jpeg::parse({unit.packet->data, static_cast<size_t>(unit.packet->size)});
  if (!jpeg) return std::nullopt;
  jpeg->info.fps_n = coding_->rate.num;
  jpeg->info.fps_d = coding_->rate.den;
  if (hardware_ && jpeg->suits_hardware) {
    Job job(compute_.engine(), pad_);
    std::vector<std::optional<Decoded>> frames = hardware_->decode({&*jpeg, 1}, job);
    job.finish_and_wait();
    if (frames[0]) return std::move(frames[0]);
  }
  return jpeg->decode();
}

// While newer frames wait, it is not, unless the decoder is too slow ever to reach them.
bool CameraPlayer::is_wanted() {
  const auto now = Watch::Clock::now();
  auto& since = connection_.skipping_since;
  if (since == Watch::Clock::time_point()) since = now;
  const bool skips = backlog_.is_behind() && now < since + std::chrono::seconds(1);
  if (!skips) since = {};
  connection_.skipped += skips ? 1 : 0;
  return !skips;
}

void CameraPlayer::push(Decoded frame, const Unit& unit) {
  const std::optional<uint64_t> number = watch_.begin_frame();
  if (!number) return;
  if (number == 0) (*connection_.before_first_frame)();
  const GstClockTime now = gst_element_get_current_running_time(owner_.element());
  frame.time = last_pts_ =
      std::max(unit.pts.value_or(static_cast<int64_t>(now)), number == 0 ? 0 : last_pts_ + 1);
  frame.duration = unit.duration;
  if (const Orientation& turn = unit.orientation; turn.mirror_x || turn.mirror_y || turn.transpose)
    frame.orientation = turn;
  frame.buffer = Ref(gst_buffer_make_writable(frame.buffer.release()));
  Origin origin = unit.origin;
  origin.skipped = number == 0 ? 0 : connection_.skipped;
  connection_.skipped = 0;
  GST_BUFFER_DTS(frame.buffer.get()) = GST_CLOCK_TIME_NONE;
  if (origin.skipped > 0) GST_BUFFER_FLAG_SET(frame.buffer.get(), GST_BUFFER_FLAG_DISCONT);
  set_origin(frame.buffer.get(), std::move(origin));

  const GstFlowReturn flow = stream_.push(std::move(frame));
  watch_.end_frame();
  switch (flow) {
    // A camera goes on while the application relinks or flushes what follows it.
    case GST_FLOW_OK:
    case GST_FLOW_NOT_LINKED: return;
    case GST_FLOW_FLUSHING: return stream_.repeat_events();
    case GST_FLOW_NOT_NEGOTIATED:
      return watch_.fail({concat("downstream does not take ", to_string(stream_.caps()))});
    // Downstream has had enough, or has posted an error. Another connection would not help.
    default: return watch_.ask(Watch::Wish::end);
  }
}

}  // namespace cudatensor::gst
