// Which of GStreamer's elements read a URI, and how they are set up.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "gst/core/ref.hpp"
#include "gst/elements/sources/urisrc/address.hpp"
#include "gst/elements/sources/urisrc/settings.hpp"

namespace cudatensor::gst {

enum class Decoding { prefer_gpu, cpu_only };

/// Where a GPU's frames go for whatever follows the pad.
GpuDecoding::Memory memory_for(GstPad* pad);

/// The text of that failure, for a type such as video/x-h264.
std::string no_decoder_for(std::string_view media);

/// How many file descriptors a connection opens, at most.
int descriptors_for(const Address& address, const UriSourceSettings& settings);

// Each of these throws if GStreamer has no such element.

Ref<GstElement> make_element(const char* factory);
Ref<GstElement> make_source(const Address& address, const UriSourceSettings& settings);

/// Lets only those caps through.
Ref<GstElement> make_filter(const Ref<GstCaps>& caps);

/// From a camera's stream to what an Intake takes, in the order in which they are to be linked.
std::vector<Ref<GstElement>> make_converters(const GstCaps* caps);

}  // namespace cudatensor::gst
