// How the outputs of each family of detectors are read.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gst/core/shared_tensor.hpp"
#include "kernels/detect/detect.hpp"

namespace cudatensor::gst {

enum class DetectorFormat { automatic, yolov8, yolov5, yolox, end2end, detr, rtdetr, decoded };

const char* name_of(DetectorFormat format);

struct DetectorOutputs {
  struct Output {
    std::string name;  ///< Without a prefix.
    AnyConstTensor view;
  };

  std::vector<Output> tensors;
  std::optional<Size> image;
  const ModelNote* model = nullptr;
  int64_t named_classes = 0;  ///< In the model's metadata.

  /// Such as "the model a.onnx gives output float32[1,84,8400]".
  std::string describe() const;
};

struct Reading {
  Head head;
  bool has_shares = false;  ///< The boxes are from 0 to 1.
  std::optional<float> iou;
};

/// Throws, showing the shapes found and expected, unless exactly one format fits.
DetectorFormat choose_format(const DetectorOutputs& outputs);

/// Throws the same unless this one does.
Reading read_as(DetectorFormat format, const DetectorOutputs& outputs);

}  // namespace cudatensor::gst
