// cudaurisrc's pad, which outlives its connections and makes one stream of them.
#pragma once

#include <memory>
#include <mutex>

#include "gst/elements/base/element.hpp"
#include "gst/elements/sources/urisrc/intake.hpp"

namespace cudatensor::gst {

class Outlet {
 public:
  /// Takes over the functions of `pad`.
  Outlet(const Element& owner, GstPad* pad, Watch& watch, Backlog& backlog);

  /// What each connection in turn links to. It belongs to no element.
  GstPad* inlet() const { return inlet_.get(); }

  GstPad* pad() const { return pad_; }

  /// Call it while nothing streams.
  void set_stream(const Address& address, GstClockTime latency);

  /// What arrives at the inlet goes there, and not downstream. Call it while nothing streams.
  void set_intake(Intake* intake) { intake_ = intake; }

  /// Takes on the connection's latency, if that is more than the pipeline was told.
  void update_latency();

  void end() { gst_pad_push_event(pad_, gst_event_new_eos()); }

 private:
  struct Stream {
    std::string name;
    bool is_camera = false;
    bool is_rtsp = false;
    GstClockTime latency = 0;
  };

  static Outlet& of(GstPad* pad) { return *static_cast<Outlet*>(gst_pad_get_element_private(pad)); }

  GstFlowReturn push(Ref<GstBuffer> frame);
  bool answer_upstream(GstQuery* query);
  bool pass_downstream(Ref<GstEvent> event);
  bool end_segment(Ref<GstEvent> done);
  bool pass_upstream(Ref<GstEvent> event);
  bool answer_downstream(GstQuery* query);

  std::shared_ptr<const Stream> stream() const;

  const Element& owner_;
  GstPad* const pad_;
  const Ref<GstPad> inlet_;
  Watch& watch_;
  Backlog& backlog_;
  Intake* intake_ = nullptr;

  mutable std::mutex mutex_;
  std::shared_ptr<const Stream> stream_ = std::make_shared<const Stream>();
};

}  // namespace cudatensor::gst
