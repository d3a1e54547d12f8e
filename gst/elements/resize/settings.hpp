#pragma once

#include <gst/video/video.h>

#include <optional>
#include <string>

#include "gst/elements/base/compute.hpp"
#include "gst/elements/objects/class_filter.hpp"

namespace cudatensor::gst {

enum class Preset { none, ultralytics, yolox, imagenet, clip };
enum class Output { automatic, tensor, attach, video };

struct ResizeSettings : ComputeSettings {
  int width = 0;
  int height = 0;
  bool keep_ratio = false;
  bool keep_center = false;
  bool keep_center_is_set = false;
  bool upscale = true;
  Rounding rounding = Rounding::nearest;
  int short_side = 0;
  std::string crop;
  bool rois = false;
  int max_rois = 32;
  bool max_rois_is_set = false;
  std::string roi_classes;
  int roi_min_size = 0;
  double roi_margin = 0;
  Method method = Method::bilinear;
  bool antialias = false;
  bool tone_map = false;
  bool tone_map_is_set = false;
  GstVideoOrientationMethod video_direction = GST_VIDEO_ORIENTATION_AUTO;
  std::string pad_value = "0";
  Color color = Color::rgb;
  Layout layout = Layout::nchw;
  DType dtype = DType::float32;
  double scale = 1.0 / 255;
  std::string mean = "0";
  std::string std = "1";
  Preset preset = Preset::none;
  std::string config;
  Output output = Output::automatic;
  std::string tensor_id = "image";

  // A model decides those of these that the user has not set.
  bool width_is_set = false;
  bool height_is_set = false;
  bool short_side_is_set = false;
  bool color_is_set = false;
  bool layout_is_set = false;
  bool dtype_is_set = false;

  // From `config`.
  std::shared_ptr<const ResizeSettings> of_config;
  std::string config_fault;
  bool floors_crop = false;

  static void describe(PropertyTable<ResizeSettings>& table);
  ResizeSettings preset_defaults() const;
  void check() const;
  std::vector<std::string> doubts() const;
};

/// Which regions get a slot, and how much of their surroundings it shows.
struct RegionChoice {
  ClassFilter classes;
  int min_size = 0;
  double margin = 0;
};

/// The settings, parsed and checked.
struct ResizeRecipe {
  /// Throws, naming the property, if one is wrong.
  static ResizeRecipe from(const ResizeSettings& settings);

  ResizeOptions options;
  std::optional<Rect> crop;
  std::optional<Orientation> orientation;  ///< None: each stream's own.
  ImageInfo image;
  std::optional<RegionChoice> regions;  ///< None: whole frames.
};

}  // namespace cudatensor::gst
