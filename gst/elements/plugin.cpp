#include "gst/elements/plugin.hpp"

#define PACKAGE "cudatensor"

namespace {

gboolean register_elements(GstPlugin* plugin) {
  using namespace cudatensor::gst;
  return register_argsort(plugin) && register_batch(plugin) && register_detect(plugin) &&
         register_filesrc(plugin) && register_gate(plugin) && register_infer(plugin) &&
         register_match(plugin) && register_overlay(plugin) && register_record(plugin) &&
         register_resize(plugin) && register_sink(plugin) && register_stats(plugin) &&
         register_track(plugin) && register_unbatch(plugin) && register_urisrc(plugin) &&
         register_zones(plugin);
}

}  // namespace

GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, cudatensor,
                  "Turns video into CUDA tensors, runs models on them, and reports the results",
                  register_elements, CUDATENSOR_VERSION, "MIT/X11", PACKAGE,
                  "Unknown package origin")
