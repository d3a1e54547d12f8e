#pragma once

#include <optional>

#include "gst/elements/base/compute.hpp"
#include "gst/elements/base/input.hpp"

namespace cudatensor::gst {

/// A computing element with one pad in and one out. By default its stream passes through: events,
/// caps and the allocation query go on as they are.
///
/// GstBaseTransform does not fit: our caps may depend on the first buffer, and one buffer may make
/// several.
class Filter : public ComputeElement {
 public:
  explicit Filter(const Self& self);

  void start() override;

 protected:
  /// Pushes whatever comes of one buffer.
  virtual GstFlowReturn process(Input input) = 0;

  /// Gets each serialized event after the input has taken note of it.
  virtual bool forward(Ref<GstEvent> event);

  /// What `pad` can take or give.
  virtual Ref<GstCaps> caps_of(GstPad* pad);

  virtual bool propose_allocation(GstQuery* query);

  /// Pushes a GAP event for the time of a buffer that has no output.
  GstFlowReturn skip(GstBuffer* buffer);

  /// How many input buffers the GPU's pending work can hold.
  static constexpr unsigned kHeldInputs = Completion::kMaxPending + 2;

  GstPad* const sink_pad_;
  GstPad* const source_pad_;

 private:
  GstFlowReturn chain(GstPad* pad, Ref<GstBuffer> buffer);
  bool handle(GstPad* pad, Ref<GstEvent> event);
  bool answer(GstPad* pad, GstQuery* query);

  InputStream input_;
};

}  // namespace cudatensor::gst
