#pragma once

#include "gst/elements/base/compute.hpp"
#include "gst/elements/base/input.hpp"

namespace cudatensor::gst {

/// An element with one pad in and one out. By default its stream passes through: events, caps and
/// the allocation query go on as they are.
///
/// GstBaseTransform does not fit: our caps may depend on the first buffer, and one buffer may make
/// several.
class Filter : public Element {
 public:
  explicit Filter(const Self& self);

  /// Any stream in and out, unless a subclass hides it.
  static void init_class(GstElementClass* klass);

  void start() override;

 protected:
  /// Pushes whatever comes of one buffer. If it throws while new settings are on trial, it is
  /// called again with the old ones.
  virtual GstFlowReturn process(Input& input) = 0;

  /// Gets each serialized event after the input has taken note of it.
  virtual bool forward(Ref<GstEvent> event);

  /// What `pad` can take or give.
  virtual Ref<GstCaps> caps_of(GstPad* pad);

  virtual bool propose_allocation(GstQuery* query);
  virtual bool answer(GstPad* pad, GstQuery* query);

  /// Pushes a GAP event for the time of a buffer that has no output.
  GstFlowReturn skip(GstBuffer* buffer);

  GstPad* const sink_pad_;
  GstPad* const source_pad_;

 private:
  GstFlowReturn chain(GstPad* pad, Ref<GstBuffer> buffer);
  bool handle(GstPad* pad, Ref<GstEvent> event);

  InputStream input_;
  Configuration* configuration_ = nullptr;
};

/// A filter with an engine.
class ComputeFilter : public Computing<Filter> {
 public:
  using Computing::Computing;

 protected:
  bool forward(Ref<GstEvent> event) override;
  bool propose_allocation(GstQuery* query) override;
  bool answer(GstPad* pad, GstQuery* query) override;

  /// For a subclass that sends the events on by itself.
  void drain_at_end(GstEvent* event);

  /// How many input buffers the GPU's pending work can hold.
  static constexpr unsigned kHeldInputs = Completion::kMaxPending + 2;
};

}  // namespace cudatensor::gst
