#pragma once

#include <optional>
#include <string>

#include "gst/core/ref.hpp"
#include "gst/core/slot.hpp"

namespace cudatensor::gst {

/// Says who each frame on a sink pad is. It reads the stamp of an earlier element of ours, and
/// numbers the frames that have none.
class Arrivals {
 public:
  explicit Arrivals(GstPad* pad) : pad_(pad) {}

  /// For each serialized event.
  void follow(GstEvent* event);

  /// Makes the pad a source of its own, whatever the stamps say. With an empty name, the URI
  /// upstream names it.
  void set_source(int id, const std::string& name);

  /// The slot of a frame, or of the first of a plain tensor's `rows`.
  Slot identify(GstBuffer* buffer, int64_t rows = 1);

  /// That of the frames that have no stamp.
  const SharedText& name();

  const GstSegment& segment() const { return segment_; }

  /// None outside the segment, or if that does not count time.
  GstClockTime running_time(GstClockTime time) const;

 private:
  /// What is looked up once for each stream.
  struct Stream {
    std::optional<SharedText> name;
    std::optional<bool> is_file;
    std::optional<GstClockTime> origin;  // The stream time of its first frame.
  };

  std::optional<int64_t> position(GstClockTime pts);

  GstPad* pad_;
  std::optional<int> source_;
  std::string given_name_;
  GstSegment segment_{};
  Stream stream_;
  int64_t count_ = 0;
  int last_source_ = 0;
  int64_t next_frame_ = 0;
  bool was_flushed_ = false;
};

/// The URI upstream of a sink pad, without its password. Null if there is none.
SharedText name_upstream_of(GstPad* pad);

}  // namespace cudatensor::gst
