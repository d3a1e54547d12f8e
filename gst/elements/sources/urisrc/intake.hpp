#pragma once

#include <atomic>

#include "gst/elements/sources/urisrc/address.hpp"
#include "gst/elements/sources/urisrc/backlog.hpp"
#include "gst/elements/sources/urisrc/ring.hpp"
#include "gst/elements/sources/urisrc/timeline.hpp"

namespace cudatensor::gst {

/// The end of a camera's elements, for one connection. It times each packet, and hands it to the
/// backlog and to the ring. It does no decoding, so the camera is never held up.
class Intake {
 public:
  /// `output` is the element's own pad.
  Intake(GstPad* output, const Address& address, Backlog& backlog);
  Intake(const Intake&) = delete;
  Intake& operator=(const Intake&) = delete;
  ~Intake();

  /// A container gives the packets their times.
  void note_container(bool is_playlist) {
    has_container_ = true;
    if (is_playlist) has_playlist_ = true;
  }

  void follow(GstEvent* event);
  void take(Ref<GstBuffer> buffer);

 private:
  void set_coding(Ref<GstCaps> caps);
  int64_t set_times(GstBuffer* buffer, Backlog::Unit& unit);

  GstPad* const output_;
  const Address& address_;
  Backlog& backlog_;
  std::atomic<bool> has_container_ = false;
  std::atomic<bool> has_playlist_ = false;

  std::shared_ptr<const Coding> coding_;
  std::shared_ptr<Ring> ring_;
  bool has_key_ = false;  // In this coding.
  GstSegment segment_{};
  Orientation orientation_;
  Timeline timeline_;
  int64_t last_time_ = -1;
  int64_t next_question_ = 0;
};

}  // namespace cudatensor::gst
