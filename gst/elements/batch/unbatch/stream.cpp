#include "gst/elements/batch/unbatch/stream.hpp"

#include <algorithm>
#include <tuple>

#include "gst/core/identity.hpp"
#include "gst/core/meta.hpp"
#include "gst/core/regions.hpp"

namespace cudatensor::gst {
namespace {

// A source that lags by less is taken to be slow or late, and its next frame to fill the time.
constexpr GstClockTime kSilence = 500 * GST_MSECOND;
// No ordinary queue holds an event for so long.
constexpr GstClockTime kLongSilence = 10 * GST_SECOND;

bool is_same(const Orientation& a, const Orientation& b) {
  return std::tie(a.mirror_x, a.mirror_y, a.transpose) ==
         std::tie(b.mirror_x, b.mirror_y, b.transpose);
}

// Found by trying each, so that the tag that comes out is the one that went in.
Ref<GstTagList> tags_for(const Orientation& orientation) {
  for (const char* name : {"rotate-0", "rotate-90", "rotate-180", "rotate-270", "flip-rotate-0",
                           "flip-rotate-90", "flip-rotate-180", "flip-rotate-270"}) {
    Ref tags(gst_tag_list_new(GST_TAG_IMAGE_ORIENTATION, name, nullptr));
    GstVideoOrientationMethod method{};
    gst_video_orientation_from_tag(tags.get(), &method);
    if (is_same(orientation_of(method).value_or(Orientation{}), orientation)) return tags;
  }
  throw Error("GStreamer has no tag for the frame's orientation");
}

}  // namespace

GstFlowReturn UnbatchStream::push(const VideoFrame& frame, std::vector<SharedTensor> tensors,
                                  bool exports_meta) {
  if (!gst_pad_is_linked(pad())) return GST_FLOW_NOT_LINKED;
  begin_stream();
  if (gst_pad_check_reconfigure(pad()) || !state_.format || !state_.format->suits(frame)) {
    state_.format =
        std::make_unique<UnbatchFormat>(pad(), frame, *shared_.engine, shared_.cuda_context.get());
    set_caps(state_.format->caps());
  }
  const Slot& slot = frame.slot;
  set_segment(slot.pts && slot.running_time ? *slot.pts - *slot.running_time
                                            : state_.offset.value_or(0));
  set_orientation(frame.orientation);

  Ref<GstBuffer> buffer = state_.format->make_buffer(frame);
  for (SharedTensor& tensor : tensors) attach(buffer.get(), std::move(tensor));
  stamp(buffer.get(), slot);
  if (exports_meta) export_objects(buffer.get());
  if (slot.discont) GST_BUFFER_FLAG_SET(buffer.get(), GST_BUFFER_FLAG_DISCONT);
  state_.is_silent = false;
  state_.silence.reset();
  state_.position = slot.running_time.value_or(state_.position.value_or(0)) +
                    (GST_BUFFER_DURATION_IS_VALID(buffer.get()) ? buffer->duration : 0);
  return gst_pad_push(pad(), buffer.release());
}

void UnbatchStream::catch_up(GstClockTime time) {
  const GstClockTime patience = state_.is_silent ? 0 : kSilence;
  if (!gst_pad_is_linked(pad()) || (state_.position && time <= *state_.position + patience)) return;
  begin_stream();
  // A GAP needs a segment, and a segment must follow caps.
  if (!gst_pad_has_current_caps(pad())) {
    const Ref<GstCaps> caps = UnbatchFormat::stand_in_caps(pad());
    if (!caps) return;
    set_caps(caps.get());
  }
  const int64_t offset = state_.offset.value_or(0);
  set_segment(offset);
  const GstClockTime start = state_.position.value_or(time);
  const GstClockTime end = time + lead_at(time);
  Ref gap(gst_event_new_gap(start + offset, end - start));
  if (!state_.silence) state_.silence = {start, gap};
  state_.is_silent = true;
  state_.position = end;
  gst_pad_push_event(pad(), gap.release());
}

// An encoder keeps every GAP until its next frame. They cannot just stop, for a mixer on another
// branch may be waiting; so they reach ever further ahead, and a year takes some 2,000.
GstClockTime UnbatchStream::lead_at(GstClockTime time) const {
  const auto& silence = state_.silence;
  const bool piles_up = silence && time > silence->start + kLongSilence &&
                        !gst_event_is_writable(silence->first_gap.get());
  return piles_up ? (time - silence->start) / 100 : 0;
}

void UnbatchStream::forward(Ref<GstEvent> event) {
  begin_stream();
  gst_pad_push_event(pad(), event.release());
}

void UnbatchStream::begin_stream() {
  if (Ref(gst_pad_get_sticky_event(pad(), GST_EVENT_STREAM_START, 0))) return;
  GstEvent* start =
      gst_event_new_stream_start(concat("cudaunbatch-", shared_.group_id, '/', source_).c_str());
  gst_event_set_group_id(start, shared_.group_id);
  gst_pad_push_event(pad(), start);
}

void UnbatchStream::set_caps(GstCaps* caps) {
  const Ref current(gst_pad_get_current_caps(pad()));
  if (!current || !gst_caps_is_equal(current.get(), caps))
    gst_pad_push_event(pad(), gst_event_new_caps(caps));
}

// Frames keep their own PTS, so the segment is what gives them their running time.
void UnbatchStream::set_segment(int64_t offset) {
  if (std::exchange(state_.offset, offset) == offset) return;
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  segment.start = segment.position = std::max<int64_t>(offset, 0);
  segment.base = std::max<int64_t>(-offset, 0);
  segment.time = shared_.stream_time + segment.base;
  GstEvent* event = gst_event_new_segment(&segment);
  gst_event_set_seqnum(event, shared_.seqnum);
  gst_pad_push_event(pad(), event);
}

void UnbatchStream::set_orientation(const Orientation& orientation) {
  if (state_.orientation && is_same(*state_.orientation, orientation)) return;
  state_.orientation = orientation;
  const bool has_tag{Ref(gst_pad_get_sticky_event(pad(), GST_EVENT_TAG, 0))};
  if (has_tag || !is_same(orientation, {}))
    gst_pad_push_event(pad(), gst_event_new_tag(tags_for(orientation).release()));
}

}  // namespace cudatensor::gst
