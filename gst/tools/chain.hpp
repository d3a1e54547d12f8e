#pragma once

#include <optional>
#include <string>

#include "gst/core/ref.hpp"

namespace cudatensor::gst {

/// Elements that run on the caller's thread, so that a buffer goes through them like a call. Their
/// errors are thrown: InvalidArgument if the data is at fault, and otherwise Error.
class Chain {
 public:
  struct Output {
    Ref<GstBuffer> buffer;
    Ref<GstCaps> caps;
  };

  /// `description` is in the syntax of gst-launch-1.0, and has no queue.
  explicit Chain(const std::string& description);
  Chain(const Chain&) = delete;
  Chain& operator=(const Chain&) = delete;
  ~Chain();

  Ref<GstElement> element(const char* name) const;

  /// Begins a stream, of which the elements know nothing from any earlier one.
  void start(GstCaps* caps);

  /// The first buffer that comes out, if any does.
  std::optional<Output> push(Ref<GstBuffer> buffer);

  /// The first buffer that comes out of a stream that consists of this one.
  Output convert(GstCaps* caps, Ref<GstBuffer> buffer);

  void end();

  /// The oldest warning that has not been taken.
  std::optional<std::string> take_warning();

 private:
  void collect(Ref<GstBuffer> buffer);
  void follow(const Ref<GstEvent>& event);
  [[noreturn]] void fail(const char* last_resort);

  Ref<GstElement> bin_;
  Ref<GstBus> bus_;
  Ref<GstPad> inlet_;
  Ref<GstPad> outlet_;
  Ref<GstCaps> caps_;
  std::optional<Output> first_;
};

}  // namespace cudatensor::gst
