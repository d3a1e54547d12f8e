#include "gst/elements/sources/urisrc/frame_stream.hpp"

#include "gst/core/caps.hpp"

namespace cudatensor::gst {
namespace {

const char* tag_of(const Orientation& turn) {
  constexpr const char* kTags[] = {"rotate-0",   "flip-rotate-0",   "flip-rotate-180",
                                   "rotate-180", "flip-rotate-270", "rotate-270",
                                   "rotate-90",  "flip-rotate-90"};
  return kTags[(turn.mirror_x ? 1 : 0) + (turn.mirror_y ? 2 : 0) + (turn.transpose ? 4 : 0)];
}

// Where downstream leaves them open, so that only the layout changes.
void keep_colors(const GstCaps* from, GstCaps* to) {
  for (const char* field : {"colorimetry", "chroma-site"}) {
    const GValue* own = gst_structure_get_value(gst_caps_get_structure(from, 0), field);
    if (own != nullptr && !gst_structure_has_field(gst_caps_get_structure(to, 0), field))
      gst_caps_set_value(to, field, own);
  }
}

}  // namespace

void FrameStream::begin(const GstSegment& segment, int64_t pts_offset, guint32 seqnum) {
  segment_ = segment;
  pts_offset_ = pts_offset;
  seqnum_ = seqnum;
  repeat_events();

  // A pause at the start may lie before PTS 0.
  const int64_t pause = std::max<int64_t>(-pts_offset - static_cast<int64_t>(segment.start), 0);
  segment_.start += pts_offset + pause;
  segment_.time += pause;
  if (segment.rate > 0)
    segment_.base += static_cast<guint64>(static_cast<double>(pause) / segment.rate);
  if (GST_CLOCK_TIME_IS_VALID(segment.stop))
    segment_.stop = std::max<int64_t>(static_cast<int64_t>(segment.stop) + pts_offset,
                                      static_cast<int64_t>(segment_.start));
  segment_.position = segment.rate > 0 ? segment_.start : segment_.stop;
}

void FrameStream::repeat_events() {
  owes_segment_ = true;
  given_ = {};
  if (orientation_ != "rotate-0") orientation_.clear();
}

GstFlowReturn FrameStream::push(Decoded frame) {
  send_start();
  if (!given_ || !gst_caps_is_strictly_equal(frame.caps.get(), given_.get()) ||
      gst_pad_check_reconfigure(pad_))
    negotiate(frame.caps);
  const bool is_first = owes_segment_;
  send_segment();
  if (const char* turn = tag_of(frame.orientation); turn != std::exchange(orientation_, turn)) {
    gst_pad_push_event(
        pad_, gst_event_new_tag(gst_tag_list_new(GST_TAG_IMAGE_ORIENTATION, turn, nullptr)));
  }
  GstBuffer* buffer = gst_buffer_make_writable(
      (converter_ ? converted(frame.buffer) : std::move(frame.buffer)).release());
  GST_BUFFER_PTS(buffer) = frame.time + pts_offset_;
  GST_BUFFER_DURATION(buffer) = frame.duration.value_or(GST_CLOCK_TIME_NONE);
  if (is_first) GST_BUFFER_FLAG_SET(buffer, GST_BUFFER_FLAG_DISCONT);
  return gst_pad_push(pad_, buffer);
}

void FrameStream::end(GstEvent* event) {
  send_start();
  send_segment();
  gst_event_set_seqnum(event, seqnum_);
  gst_pad_push_event(pad_, event);
}

void FrameStream::send_start() {
  if (!owes_segment_ || Ref(gst_pad_get_sticky_event(pad_, GST_EVENT_STREAM_START, 0))) return;
  GstEvent* start = gst_event_new_stream_start(concat("cudaurisrc-", g_random_int()).c_str());
  gst_event_set_group_id(start, gst_util_group_id_next());
  gst_pad_push_event(pad_, start);
}

void FrameStream::send_segment() {
  if (!std::exchange(owes_segment_, false)) return;
  GstEvent* event = gst_event_new_segment(&segment_);
  gst_event_set_seqnum(event, seqnum_);
  gst_pad_push_event(pad_, event);
}

void FrameStream::negotiate(const Ref<GstCaps>& caps) {
  gst_pad_check_reconfigure(pad_);
  given_ = caps;
  converter_.reset();
  Ref<GstCaps> sent = caps;
  if (!is_in_cuda_memory(caps.get()) &&
      gst_caps_is_empty(Ref(gst_pad_peer_query_caps(pad_, caps.get())).get())) {
    const Ref in_any_format(gst_caps_copy(caps.get()));
    gst_structure_remove_fields(gst_caps_get_structure(in_any_format.get(), 0), "format",
                                "colorimetry", "chroma-site", nullptr);
    Ref<GstCaps> taken =
        intersect(Ref(gst_pad_peer_query_caps(pad_, nullptr)).get(), in_any_format.get());
    if (!gst_caps_is_empty(taken.get())) {
      sent = Ref(gst_caps_fixate(taken.release()));
      from_ = std::make_shared<const VideoFormat>(caps.get());
      if (VideoFormat(sent.get()).pixels.model == from_->pixels.model)
        keep_colors(caps.get(), sent.get());
      to_ = std::make_shared<const VideoFormat>(sent.get());
      converter_.reset(gst_video_converter_new(&from_->info, &to_->info, nullptr));
    }
  }
  const Ref current(gst_pad_get_current_caps(pad_));
  if (!current || !gst_caps_is_equal(current.get(), sent.get()))
    gst_pad_push_event(pad_, gst_event_new_caps(sent.get()));
}

Ref<GstBuffer> FrameStream::converted(const Ref<GstBuffer>& buffer) const {
  Ref result(gst_buffer_new_and_alloc(to_->info.size));
  gst_buffer_copy_into(result.get(), buffer.get(), GST_BUFFER_COPY_METADATA, 0, -1);
  GstVideoFrame from;
  GstVideoFrame to;
  gst_video_frame_map(&from, &from_->info, buffer.get(), GST_MAP_READ);
  gst_video_frame_map(&to, &to_->info, result.get(), GST_MAP_WRITE);
  gst_video_converter_frame(converter_.get(), &from, &to);
  gst_video_frame_unmap(&to);
  gst_video_frame_unmap(&from);
  return result;
}

}  // namespace cudatensor::gst
