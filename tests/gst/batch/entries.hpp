#pragma once

#include "gst/elements/batch/batch/queue.hpp"
#include "tests/gst/pipeline.hpp"

namespace cudatensor::test {

/// A frame whose number, running time and arrival are all `time`.
inline gst::BatchQueue::Entry entry_of(int source, int time) {
  const Ref caps(gst_caps_from_string(video_caps("GRAY8", 4, 1).c_str()));
  const auto at = static_cast<GstClockTime>(time);
  return {.time = at,
          .frame = gst::VideoFrame(buffer_of(std::vector<char>(4)),
                                   std::make_shared<const gst::VideoFormat>(caps.get()), {},
                                   {.source = source, .frame = time}),
          .arrival = at};
}

/// A batch is its frames as "source@time", with a ! after a gap.
inline std::string describe(const gst::BatchQueue::Next& next) {
  using Queue = gst::BatchQueue;
  if (const auto* wait = std::get_if<Queue::Wait>(&next))
    return GST_CLOCK_TIME_IS_VALID(wait->until) ? concat("wait until ", wait->until) : "wait";
  if (const auto* left = std::get_if<Queue::Farewell>(&next)) return concat(left->source, " left");
  if (std::holds_alternative<Queue::SegmentDone>(next)) return "segment done";
  if (std::holds_alternative<Queue::End>(next)) return "end";
  std::string text;
  for (const gst::VideoFrame& frame : std::get<Queue::Batch>(next).frames) {
    const gst::Slot& slot = frame.slot;
    text += concat(text.empty() ? "" : " ", slot.source, '@', slot.frame, slot.discont ? "!" : "");
  }
  return text;
}

}  // namespace cudatensor::test
