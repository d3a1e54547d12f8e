#pragma once

#include <span>

#include "gst/core/shared_tensor.hpp"
#include "gst/core/video_frame.hpp"
#include "gst/tools/chain.hpp"

namespace cudatensor::gst {

/// Makes the plugin that was built or installed with this program known to GStreamer.
void load_own_plugin();

/// A cudaresize, fed with frame batches.
class Resizer {
 public:
  /// Its properties are set before start().
  GstElement* element() const { return element_.get(); }

  /// For pictures, the tensor holds plain levels as [N,H,W,C], and a side that is not given follows
  /// each picture's own shape. Throws if a property is wrong.
  void start(int batch_size, bool for_pictures);

  /// The most frames that resize() takes.
  size_t capacity() const { return capacity_; }

  /// Throws InvalidArgument if the properties do not suit one of the frames.
  SharedTensor resize(std::span<const VideoFrame> frames);

  std::optional<std::string> take_warning() { return chain_.take_warning(); }

 private:
  int property(const char* name) const;
  void set(const char* name, const char* value);

  Chain chain_{"cudaresize name=resize output=tensor"};
  Ref<GstElement> element_ = chain_.element("resize");
  int capacity_ = 0;
  bool sizes_each_ = false;
};

}  // namespace cudatensor::gst
