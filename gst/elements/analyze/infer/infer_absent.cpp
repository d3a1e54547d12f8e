// For a build that has no headers of ONNX Runtime.
#include "gst/elements/plugin.hpp"

namespace cudatensor::gst {

bool register_infer(GstPlugin* /*plugin*/) { return true; }

}  // namespace cudatensor::gst
