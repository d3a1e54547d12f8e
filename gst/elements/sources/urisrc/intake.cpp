#include "gst/elements/sources/urisrc/intake.hpp"

#include "gst/core/video_format.hpp"
#include "gst/elements/base/events.hpp"
#include "gst/media/jpeg.hpp"

namespace cudatensor::gst {
namespace {

// From the sender reports of RTCP.
std::optional<int64_t> capture_time_of(GstBuffer* buffer) {
  constexpr int64_t kFrom1900To1970 = int64_t{2'208'988'800} * G_USEC_PER_SEC;
  constexpr int64_t kEra = (int64_t{1} << 32) * G_USEC_PER_SEC;  // NTP's seconds wrap in 2036.
  const GstReferenceTimestampMeta* meta = gst_buffer_get_reference_timestamp_meta(buffer, nullptr);
  if (meta == nullptr ||
      !gst_structure_has_name(gst_caps_get_structure(meta->reference, 0), "timestamp/x-ntp"))
    return std::nullopt;
  const int64_t time = static_cast<int64_t>(meta->timestamp / GST_USECOND) - kFrom1900To1970;
  return time < 0 ? time + kEra : time;
}

av::Owned<AVPacket> packet_of(GstBuffer* buffer) {
  av::Owned<AVPacket> packet = av::own(av_packet_alloc());
  if (av_new_packet(packet.get(), static_cast<int>(gst_buffer_get_size(buffer))) < 0)
    throw std::bad_alloc();
  gst_buffer_extract(buffer, 0, packet->data, packet->size);
  return packet;
}

}  // namespace

Intake::Intake(GstPad* output, const Address& address, Backlog& backlog)
    : output_(output), address_(address), backlog_(backlog) {
  gst_segment_init(&segment_, GST_FORMAT_TIME);
  backlog_.open();
}

Intake::~Intake() {
  if (ring_) ring_->end();
}

void Intake::follow(GstEvent* event) {
  GstCaps* caps = nullptr;
  GstTagList* tags = nullptr;
  GstVideoOrientationMethod turn{};
  switch (GST_EVENT_TYPE(event)) {
    case GST_EVENT_CAPS:
      gst_event_parse_caps(event, &caps);
      return set_coding(Ref<GstCaps>::share(caps));
    case GST_EVENT_SEGMENT: return gst_event_copy_segment(event, &segment_);
    case GST_EVENT_TAG:
      gst_event_parse_tag(event, &tags);
      if (gst_video_orientation_from_tag(tags, &turn))
        orientation_ = orientation_of(turn).value_or(Orientation{});
      return;
    case GST_EVENT_EOS: return backlog_.add({.due = Backlog::Clock::now()});
    default: return;
  }
}

void Intake::set_coding(Ref<GstCaps> caps) {
  auto next = std::make_shared<const Coding>(std::move(caps));
  if (coding_ && next->kind == coding_->kind) return;
  if (ring_) ring_->end();
  coding_ = std::move(next);
  ring_ = std::make_shared<Ring>(coding_);
  has_key_ = false;
  next_question_ = 0;
}

void Intake::take(Ref<GstBuffer> buffer) {
  if (!coding_ || gst_buffer_get_size(buffer.get()) == 0) return;
  Backlog::Unit unit{.orientation = orientation_};
  const int64_t present = set_times(buffer.get(), unit);
  if (coding_->parameters) {
    unit.packet = packet_of(buffer.get());
    const bool is_jpeg = coding_->parameters->codec_id == AV_CODEC_ID_MJPEG;
    unit.is_key = is_jpeg || !GST_BUFFER_FLAG_IS_SET(buffer.get(), GST_BUFFER_FLAG_DELTA_UNIT);
    unit.packet->pts = unit.origin.footage_time;
    unit.packet->flags = unit.is_key ? AV_PKT_FLAG_KEY : 0;
    // Over HTTP only the picture itself tells its size, which a clip needs.
    if (const auto jpeg =
            is_jpeg && coding_->parameters->width == 0
                ? Jpeg::parse({unit.packet->data, static_cast<size_t>(unit.packet->size)})
                : std::nullopt)
      set_coding(Ref(gst_caps_new_simple("image/jpeg", "width", G_TYPE_INT, jpeg->info.width,
                                         "height", G_TYPE_INT, jpeg->info.height, nullptr)));
    if (!(has_key_ |= unit.is_key)) return;
    if (unit.is_key && g_get_monotonic_time() >= next_question_) {
      ring_->keep(query_recording(output_).seconds);
      next_question_ = g_get_monotonic_time() + G_USEC_PER_SEC;
    }
    ring_->add(*unit.packet, present);
  }
  unit.origin.captured = capture_time_of(buffer.get());
  unit.origin.footage = ring_;
  unit.coding = coding_;
  if (!unit.packet) unit.raw = std::move(buffer);
  backlog_.add(std::move(unit));
}

// Returns the footage's time of the present.
int64_t Intake::set_times(GstBuffer* buffer, Backlog::Unit& unit) {
  const GstClockTime running = gst_element_get_current_running_time(GST_PAD_PARENT(output_));
  const int64_t now =
      GST_CLOCK_TIME_IS_VALID(running) ? static_cast<int64_t>(running) : last_time_ + 1;
  const auto if_usable = [&](GstClockTime time) {
    const bool is_usable = time < G_MAXINT64 / 4 && segment_.format == GST_FORMAT_TIME;
    return is_usable ? std::optional<int64_t>(time) : std::nullopt;
  };
  const bool has_pts = if_usable(GST_BUFFER_PTS(buffer)).has_value();
  const bool is_paced = has_container_ && address_.is_http();
  Timeline::Times times{now, now};
  if (has_pts && address_.is_rtsp()) {
    const GstClockTime own =
        gst_segment_to_running_time(&segment_, GST_FORMAT_TIME, GST_BUFFER_PTS(buffer));
    if (GST_CLOCK_TIME_IS_VALID(own)) times.shown = static_cast<int64_t>(own);
  } else if (address_.is_rtsp()) {
    times.shown = last_time_;
  } else if (has_container_) {
    using Pace = Timeline::Pace;
    times =
        timeline_.place(if_usable(GST_BUFFER_PTS(buffer)),
                        if_usable(std::min(GST_BUFFER_DTS(buffer), GST_BUFFER_PTS(buffer))), now,
                        !is_paced       ? Pace::none
                        : has_playlist_ ? Pace::playlist
                                        : Pace::stream);
  }
  // A frame finds its packet again by this.
  last_time_ = times.shown + (times.shown == last_time_ ? 1 : 0);
  const int64_t wait = std::max<int64_t>(times.due - now, 0);
  unit.due = Backlog::Clock::now() + std::chrono::nanoseconds(wait);
  unit.origin.arrival = g_get_real_time() + wait / 1000;
  unit.origin.footage_time = last_time_;
  if (address_.is_rtsp() || is_paced) unit.pts = last_time_;
  if (GST_BUFFER_DURATION_IS_VALID(buffer)) unit.duration = GST_BUFFER_DURATION(buffer);
  return last_time_ - wait;
}

}  // namespace cudatensor::gst
