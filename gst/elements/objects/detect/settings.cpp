#include "gst/elements/objects/detect/settings.hpp"

#include "gst/core/text.hpp"
#include "gst/elements/objects/class_filter.hpp"

namespace cudatensor::gst {

void DetectSettings::describe(PropertyTable<DetectSettings>& table) {
  using S = DetectSettings;
  using F = DetectorFormat;
  ComputeSettings::describe(table);
  table.add("tensor", &S::tensor,
            "The tensors to read, by their prefix or their names with commas between them "
            "(default: the outputs of the last cudainfer, else the payload)");
  table.add("format", &S::format, "How the detector's outputs are read",
            enum_type<F>("GstCudaDetectFormat",
                         {{F::automatic, "auto", "By the model's metadata, then by the shapes"},
                          {F::yolov8, "yolov8", "YOLOv8, YOLO11 and raw YOLO26"},
                          {F::yolov5, "yolov5", "YOLOv5, YOLOv7 and decoded YOLOX"},
                          {F::yolox, "yolox", "YOLOX, with offsets from its grids"},
                          {F::end2end, "end2end", "YOLOv10, YOLO26 and exports with nms=True"},
                          {F::detr, "detr", "DETR, with a softmax over the classes"},
                          {F::rtdetr, "rtdetr", "RT-DETR, D-FINE and RF-DETR"},
                          {F::decoded, "decoded", "Outputs named boxes, scores and labels"}}));
  table.add("min-score", &S::min_score, "A score must be greater than this");
  table.add("iou", &S::iou,
            "A box is dropped if it overlaps a better one of its class by more than this, from 0 "
            "to 1 (-1: the format's)");
  table.range(-1, 1);
  table.add("agnostic", &S::agnostic, "Let boxes of different classes suppress one another");
  table.add("classes", &S::classes,
            "Only these classes, as labels or numbers separated by commas (default: all)");
  table.add("max-objects", &S::max_objects, "The most objects in a frame, up to 30000");
  table.range(1, kMaxCandidates);
  table.add("labels", &S::labels,
            "A UTF-8 text file with one label a line (default: the model's names)");
  table.add("export-meta", &S::export_meta,
            "Also put each frame's objects on it as upstream's metas, which waits for the GPU");
  table.add("post-messages", &S::post_messages,
            "Also post each frame's objects on the bus, which waits for the GPU");
}

void DetectSettings::check() const {
  require(std::isfinite(min_score), "min-score is ", min_score, "; it must be finite");
  require(iou >= 0 || iou == -1, "iou is ", iou, "; it must be from 0 to 1, or -1");
  const ClassFilter parsed("classes", classes);
  read_labels(labels);
}

std::vector<std::string> DetectSettings::doubts() const {
  if (min_score < 1) return {};
  return {concat("min-score is ", min_score, ", and scores lie from 0 to 1, so nothing is found")};
}

}  // namespace cudatensor::gst
