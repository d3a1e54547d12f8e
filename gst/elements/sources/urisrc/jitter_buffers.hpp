// Keeps rtpjitterbuffer from hanging at the end of a stream. Before it passes an EOS on, it waits
// for its timers' thread, which may be asleep. A stop then wakes only one of the two threads, and
// waits for the other for ever.
#pragma once

#include <gst/gst.h>

namespace cudatensor::gst {

/// Has each jitter buffer that `bin` gets pass its packets on before it takes an EOS. The last
/// packet of a recording could otherwise set a timer after their thread has gone to sleep.
void drain_jitter_buffers_at_end(GstElement* bin);

/// For a bin that still plays, where either thread wakes the other. Nothing passes them afterwards.
void flush_jitter_buffers(GstElement* bin);

}  // namespace cudatensor::gst
