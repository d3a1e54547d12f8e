#pragma once

#include "gst/elements/base/compute.hpp"
#include "gst/elements/objects/detect/formats.hpp"

namespace cudatensor::gst {

struct DetectSettings : ComputeSettings {
  std::string tensor;
  DetectorFormat format = DetectorFormat::automatic;
  double min_score = 0.25;
  double iou = -1;
  bool agnostic = false;
  std::string classes;
  int max_objects = 300;
  std::string labels;
  bool export_meta = false;
  bool post_messages = false;

  static void describe(PropertyTable<DetectSettings>& table);
  void check() const;
  std::vector<std::string> doubts() const;
};

}  // namespace cudatensor::gst
