#pragma once

#include <gst/gst.h>

namespace cudatensor::gst {

bool register_argsort(GstPlugin* plugin);
bool register_batch(GstPlugin* plugin);
bool register_detect(GstPlugin* plugin);
bool register_filesrc(GstPlugin* plugin);
bool register_gate(GstPlugin* plugin);
bool register_infer(GstPlugin* plugin);
bool register_match(GstPlugin* plugin);
bool register_overlay(GstPlugin* plugin);
bool register_record(GstPlugin* plugin);
bool register_resize(GstPlugin* plugin);
bool register_sink(GstPlugin* plugin);
bool register_stats(GstPlugin* plugin);
bool register_track(GstPlugin* plugin);
bool register_unbatch(GstPlugin* plugin);
bool register_urisrc(GstPlugin* plugin);
bool register_zones(GstPlugin* plugin);

}  // namespace cudatensor::gst
