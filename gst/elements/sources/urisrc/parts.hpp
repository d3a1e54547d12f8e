// Which of GStreamer's elements read and decode a URI, and how they are set up.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "gst/core/ref.hpp"
#include "gst/elements/sources/urisrc/address.hpp"
#include "gst/elements/sources/urisrc/settings.hpp"

namespace cudatensor::gst {

enum class Decoding { prefer_gpu, cpu_only };

struct DecoderChain {
  std::vector<Ref<GstElement>> chain;  ///< To be linked in this order. Empty for raw video.
  bool is_on_gpu = false;
};

/// The text of that failure, for a type such as video/x-h264.
std::string no_decoder_for(std::string_view media);

/// How many file descriptors a connection opens, at most.
int descriptors_for(const Address& address, const UriSourceSettings& settings);

// Each of these throws if GStreamer has no such element.

Ref<GstElement> make_element(const char* factory);
Ref<GstElement> make_source(const Address& address, const UriSourceSettings& settings);

/// For a camera. Of several GPUs' decoders, it takes that of `device`.
DecoderChain make_decoder(const GstCaps* caps, Decoding decoding, std::optional<guint> device);

}  // namespace cudatensor::gst
