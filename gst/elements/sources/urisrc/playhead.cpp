#include "gst/elements/sources/urisrc/playhead.hpp"

namespace cudatensor::gst {

Playhead::Playhead(Reader& reader, GstSegment& segment, std::optional<GstSeekFlags> seek)
    : reader_(reader),
      is_backwards_(segment.rate < 0),
      start_(static_cast<int64_t>(segment.start)),
      stop_(static_cast<int64_t>(std::min<guint64>(segment.stop, INT64_MAX))),
      held_from_(stop_) {
  if (!seek || is_backwards_) return;
  const bool to_key_frame = (*seek & GST_SEEK_FLAG_KEY_UNIT) != 0;
  reader.seek(start_, to_key_frame);
  if (!to_key_frame) return;
  if (std::optional<Decoded> key = reader.next()) {
    start_ = std::min(start_, key->time);
    segment.start = segment.time = segment.position = start_;
    held_.push_back(*std::move(key));
  }
}

std::optional<Decoded> Playhead::next() {
  std::optional<Decoded> frame = is_backwards_ || !held_.empty() ? previous() : reader_.next();
  if (!frame || frame->time >= std::max(stop_, start_ + 1)) return std::nullopt;
  const int64_t end = std::min(frame->time + frame->duration.value_or(0), stop_);
  frame->time = std::max(frame->time, start_);
  if (frame->duration) frame->duration = std::max<int64_t>(end - frame->time, 0);
  return frame;
}

// Backwards, it holds the last frames of a run from a key frame, and then decodes the rest again.
std::optional<Decoded> Playhead::previous() {
  constexpr size_t kMostHeld = 64;
  if (held_.empty() && held_from_ > start_) {
    reader_.seek(held_from_ - 1, true);
    for (std::optional<Decoded> own; (own = reader_.next()) && own->time < held_from_;) {
      if (own->time <= start_) held_.clear();
      if (held_.size() == kMostHeld) held_.pop_front();
      held_.push_back(*std::move(own));
    }
    held_from_ = held_.empty() ? start_ : held_.front().time;
  }
  if (held_.empty()) return std::nullopt;
  Decoded frame = std::move(held_.back());
  held_.pop_back();
  return frame;
}

}  // namespace cudatensor::gst
