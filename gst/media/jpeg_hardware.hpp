#pragma once

#include "gst/media/jpeg.hpp"

namespace cudatensor::gst {

/// A GPU's JPEG decoders, through nvJPEG. Each thread needs its own.
class JpegHardware {
 public:
  /// Null if the engine's device has none, or nvJPEG is not installed.
  static std::unique_ptr<JpegHardware> open(Engine& engine, GstPad* pad);

  JpegHardware(const JpegHardware&) = delete;
  JpegHardware& operator=(const JpegHardware&) = delete;
  ~JpegHardware() = default;

  /// Each must suit the hardware. The frames lie in the engine's output memory. There are none at
  /// all if nvJPEG refuses any.
  std::vector<Decoded> decode(std::span<const Jpeg> jpegs);

 private:
  JpegHardware(Engine& engine, GstPad* pad, std::shared_ptr<void> handle);

  Engine& engine_;
  GstPad* const pad_;
  const Stream stream_;
  const std::shared_ptr<void> handle_;
  std::shared_ptr<void> state_;
};

}  // namespace cudatensor::gst
