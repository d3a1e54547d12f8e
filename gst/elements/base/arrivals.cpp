#include "gst/elements/base/arrivals.hpp"

#include "gst/core/identity.hpp"
#include "gst/core/text.hpp"

namespace cudatensor::gst {
namespace {

std::optional<int64_t> if_valid(GstClockTime time) {
  return GST_CLOCK_TIME_IS_VALID(time) ? std::optional<int64_t>(time) : std::nullopt;
}

bool is_live_upstream(GstPad* pad) {
  const Ref query(gst_query_new_latency());
  gboolean is_live = FALSE;
  if (gst_pad_peer_query(pad, query.get()))
    gst_query_parse_latency(query.get(), &is_live, nullptr, nullptr);
  return is_live;
}

}  // namespace

SharedText name_upstream_of(GstPad* pad) {
  const Ref query(gst_query_new_uri());
  gchar* answer = nullptr;
  if (gst_pad_peer_query(pad, query.get())) gst_query_parse_uri(query.get(), &answer);
  return share_text(without_password(take_string(answer)));
}

void Arrivals::follow(GstEvent* event) {
  switch (GST_EVENT_TYPE(event)) {
    case GST_EVENT_STREAM_START: stream_ = {}; break;
    case GST_EVENT_SEGMENT: gst_event_copy_segment(event, &segment_); break;
    case GST_EVENT_FLUSH_STOP: was_flushed_ = true; break;
    default: break;
  }
}

void Arrivals::set_source(int id, const std::string& name) {
  source_ = id;
  if (name == given_name_) return;
  given_name_ = name;
  stream_.name.reset();
}

Slot Arrivals::identify(GstBuffer* buffer, int64_t rows) {
  const GstClockTime pts = GST_BUFFER_PTS(buffer);
  const Slot* stamped = find_stamp(buffer);
  Slot slot = stamped != nullptr
                  ? *stamped
                  : Slot{.frame = count_, .position = position(pts), .time = g_get_real_time()};
  if (const Origin* origin = slot.footage ? nullptr : find_origin(buffer)) {
    slot.time = origin->arrival.value_or(slot.time);
    slot.captured = origin->captured;
    slot.footage = origin->footage;
    slot.footage_time = origin->footage_time;
  }
  if (source_ || stamped == nullptr) {
    slot.source = source_.value_or(0);
    slot.name = name();
  }
  slot.pts = if_valid(pts);
  slot.running_time = if_valid(running_time(pts));
  const bool has_skipped = slot.source == last_source_ && slot.frame > next_frame_;
  slot.discont = count_ > 0 && (was_flushed_ || has_skipped || GST_BUFFER_IS_DISCONT(buffer));

  was_flushed_ = false;
  count_ += rows;
  last_source_ = slot.source;
  next_frame_ = slot.frame + rows;
  return slot;
}

GstClockTime Arrivals::running_time(GstClockTime time) const {
  if (segment_.format != GST_FORMAT_TIME) return GST_CLOCK_TIME_NONE;
  return gst_segment_to_running_time(&segment_, GST_FORMAT_TIME, time);
}

const SharedText& Arrivals::name() {
  if (!stream_.name)
    stream_.name = given_name_.empty() ? name_upstream_of(pad_) : share_text(given_name_);
  return *stream_.name;
}

// Stream time follows edit lists and seeks, but a container may begin it before the first frame.
std::optional<int64_t> Arrivals::position(GstClockTime pts) {
  if (!stream_.is_file) stream_.is_file = !is_live_upstream(pad_);
  if (!*stream_.is_file || segment_.format != GST_FORMAT_TIME) return std::nullopt;
  const GstClockTime time = gst_segment_to_stream_time(&segment_, GST_FORMAT_TIME, pts);
  if (!GST_CLOCK_TIME_IS_VALID(time)) return std::nullopt;
  // After a seek, the first frame to arrive is not the file's first.
  if (!stream_.origin) stream_.origin = was_flushed_ ? 0 : time;
  return time - std::min(time, *stream_.origin);
}

}  // namespace cudatensor::gst
