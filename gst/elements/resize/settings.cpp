#include "gst/elements/resize/settings.hpp"

#include <algorithm>

#include "gst/core/text.hpp"
#include "gst/elements/resize/processor_config.hpp"

namespace cudatensor::gst {
namespace {

void describe_geometry(PropertyTable<ResizeSettings>& table) {
  using S = ResizeSettings;
  table.add(
      "width", &S::width,
      "The output's width, up to 16384 (0: from downstream's caps, else from the height and the "
      "picture's shape, else the first frame's)");
  table.range(0, kMaxSide);
  table.note_when_set(&S::width_is_set);
  table.add("height", &S::height, "The output's height, up to 16384 (0: as for the width)");
  table.range(0, kMaxSide);
  table.note_when_set(&S::height_is_set);
  table.add("keep-ratio", &S::keep_ratio,
            "Fit the picture inside, by its display aspect ratio, and pad right and bottom");
  table.add("keep-center", &S::keep_center,
            "With keep-ratio: give left and top half of the padding, rounded down");
  table.note_when_set(&S::keep_center_is_set);
  table.add("upscale", &S::upscale, "With keep-ratio: allow the picture to be enlarged");
  table.add("rounding", &S::rounding, "With keep-ratio: how the content's size is rounded",
            enum_type<Rounding>("GstCudaResizeRounding",
                                {{Rounding::nearest, "nearest", "To nearest, half to even"},
                                 {Rounding::floor, "floor", "Down"}}));
  table.add("short-side", &S::short_side,
            "Instead of keep-ratio: scale the short side to this, then crop the centre (0: off)");
  table.range(0, kMaxSide);
  table.note_when_set(&S::short_side_is_set);
  table.add("crop", &S::crop, "The part of the frame to use, as x,y,w,h in its own pixels");
  table.add("rois", &S::rois, "Make one slot for each object and each region on the frames");
  table.add("max-rois", &S::max_rois,
            "With rois: the slots in one tensor, up to 1024. While it is unset, they grow to hold "
            "all objects");
  table.range(1, kMaxSlots);
  table.note_when_set(&S::max_rois_is_set);
  table.add(
      "roi-classes", &S::roi_classes,
      "With rois: only these classes, as labels or numbers separated by commas (default: all)");
  table.add("roi-min-size", &S::roi_min_size,
            "With rois: only boxes whose width and height are at least this many pixels");
  table.range(0, kMaxSide);
  table.add("roi-margin", &S::roi_margin,
            "With rois: widen each box by this share of its size, half on each side, up to 10");
  table.range(0, 10);
  table.add("video-direction", &S::video_direction,
            "How to turn the picture (auto: by the stream's orientation tag)",
            GST_TYPE_VIDEO_ORIENTATION_METHOD);
}

void describe_values(PropertyTable<ResizeSettings>& table) {
  using S = ResizeSettings;
  table.add("method", &S::method, "The filter",
            enum_type<Method>("GstCudaResizeMethod",
                              {{Method::nearest, "nearest", "The nearest sample, as in Pillow"},
                               {Method::bilinear, "bilinear", "Bilinear"},
                               {Method::bicubic, "bicubic", "Bicubic"}}));
  table.add("antialias", &S::antialias, "Widen the filter when shrinking, as Pillow does");
  table.add("tone-map", &S::tone_map, "Turn HLG and PQ frames into BT.709 SDR, as in BT.2408");
  table.note_when_set(&S::tone_map_is_set);
  table.add(
      "pad-value", &S::pad_value,
      "The padding, from 0 to 255, before normalisation: one number, or one for each channel");
  table.add("color", &S::color, "The tensor's channels",
            enum_type<Color>("GstCudaResizeColor", {{Color::rgb, "rgb", "Red, green, blue"},
                                                    {Color::bgr, "bgr", "Blue, green, red"},
                                                    {Color::gray, "gray", "BT.601 luma"}}));
  table.note_when_set(&S::color_is_set);
  table.add("layout", &S::layout, "The order of the tensor's axes",
            enum_type<Layout>("GstCudaResizeLayout", {{Layout::nchw, "nchw", "Planar"},
                                                      {Layout::nhwc, "nhwc", "Interleaved"}}));
  table.note_when_set(&S::layout_is_set);
  table.add("dtype", &S::dtype, "The type of the tensor's items",
            enum_type<DType>("GstCudaResizeDType",
                             {{DType::float32, "float32", "32-bit float"},
                              {DType::float16, "float16", "16-bit float"},
                              {DType::bfloat16, "bfloat16", "16-bit brain float"},
                              {DType::uint8, "uint8", "Levels from 0 to 255, not normalised"}}));
  table.note_when_set(&S::dtype_is_set);
  table.add("scale", &S::scale, "Float types hold (v * scale - mean) / std, for v from 0 to 255");
  table.add("mean", &S::mean, "See scale: one number, or one for each channel");
  table.add("std", &S::std, "See scale: one number, or one for each channel");
}

PerChannel per_channel(const char* property, const std::string& text, Color color) {
  const std::vector<double> numbers = parse_numbers(property, text);
  if (numbers.size() == 1) return {numbers[0], numbers[0], numbers[0]};
  require(color != Color::gray, property, " is \"", text, "\"; with color=gray, give one number");
  require(numbers.size() == 3, property, " is \"", text,
          "\"; give one number, or one for each of the 3 channels");
  return {numbers[0], numbers[1], numbers[2]};
}

std::optional<Rect> parse_crop(const std::string& text) {
  if (text.empty()) return std::nullopt;
  const std::optional<Rect> rect = parse_rect("crop", text);
  require(rect.has_value(), "crop is \"", text,
          "\"; give x,y,w,h as whole numbers up to the limit of ", kMaxSide,
          ", with w and h above 0");
  return rect;
}

ResizeSettings defaults_of(Preset preset) {
  ResizeSettings s;
  if (preset == Preset::ultralytics || preset == Preset::yolox) {
    s.width = s.height = 640;
    s.keep_ratio = true;
    s.pad_value = "114";
  } else if (preset != Preset::none) {
    s.width = s.height = 224;
    s.antialias = true;
  }
  switch (preset) {
    case Preset::ultralytics: s.keep_center = true; break;
    case Preset::yolox:
      s.rounding = Rounding::floor;
      s.color = Color::bgr;
      s.scale = 1;
      break;
    case Preset::imagenet:
      s.short_side = 256;
      s.mean = "0.485,0.456,0.406";
      s.std = "0.229,0.224,0.225";
      break;
    case Preset::clip:
      s.short_side = 224;
      s.method = Method::bicubic;
      s.mean = "0.48145466,0.4578275,0.40821073";
      s.std = "0.26862954,0.26130258,0.27577711";
      break;
    case Preset::none: break;
  }
  return s;
}

// A fault is kept for check() to throw. The file is read once, when a property is set.
ResizeSettings defaults_of_config(const ResizeSettings& given) {
  ResizeSettings s;
  try {
    s = given.of_config ? *given.of_config : read_processor_config(given.config);
    s.of_config = std::make_shared<const ResizeSettings>(s);
  } catch (const Error& error) {
    s.config_fault = error.what();
  }
  return s;
}

}  // namespace

void ResizeSettings::describe(PropertyTable<ResizeSettings>& table) {
  using S = ResizeSettings;
  ComputeSettings::describe(table);
  describe_geometry(table);
  describe_values(table);
  table.add(
      "preset", &S::preset,
      "The preprocessing of a family of models; a property that is set wins over it",
      enum_type<Preset>(
          "GstCudaResizePreset",
          {{Preset::none, "none", "None"},
           {Preset::ultralytics, "ultralytics", "640x640, centred in gray, RGB from 0 to 1"},
           {Preset::yolox, "yolox", "640x640, top left in gray, BGR from 0 to 255"},
           {Preset::imagenet, "imagenet", "The central 224x224 of a short side of 256, normalised"},
           {Preset::clip, "clip", "The central 224x224, bicubic, normalised"}}));
  table.add("config", &S::config,
            "A Hugging Face preprocessor_config.json, which is read as a preset");
  table.add(
      "output", &S::output, "What leaves the element",
      enum_type<Output>(
          "GstCudaResizeOutput",
          {{Output::automatic, "auto",
            "Attach before a cudainfer; else a tensor if downstream takes one, else video, or "
            "attach for a frame batch"},
           {Output::tensor, "tensor", "A tensor"},
           {Output::attach, "attach", "The input, with the tensor as meta"},
           {Output::video, "video", "One stream's resized picture"}}));
  table.add("tensor-id", &S::tensor_id, "The tensor's name");
}

ResizeSettings ResizeSettings::preset_defaults() const {
  ResizeSettings s = config.empty() ? defaults_of(preset) : defaults_of_config(*this);
  // The preset's size and short side go together, or a larger size would be padded.
  if (const int side = std::min(width, height); side > 0 && side <= kMaxSide && s.short_side > 0)
    s.short_side = std::clamp(s.short_side * side / std::min(s.width, s.height), 1, kMaxSide);
  // A short side would override the user's own keep-ratio.
  if (keep_ratio) s.short_side = 0;
  return s;
}

void ResizeSettings::check() const { ResizeRecipe::from(*this); }

std::vector<std::string> ResizeSettings::doubts() const {
  std::vector<std::string> doubts;
  if (keep_center && keep_center_is_set && !keep_ratio)
    doubts.emplace_back("keep-center does nothing without keep-ratio=true");
  // Levels from 0 to 255 reach this after `scale`.
  const double white = 255 * std::abs(scale);
  for (const auto& [property, text] : {std::pair("mean", mean), std::pair("std", std)}) {
    const auto is_beyond = [&](double value) { return std::abs(value) > 2 * std::max(white, 1.0); };
    if (dtype == DType::uint8 || std::ranges::none_of(parse_numbers(property, text), is_beyond))
      continue;
    doubts.push_back(concat(property, " is ", text,
                            ", but scale has already brought the values to 0 to ", white,
                            "; for levels from 0 to 255, set scale=1"));
    break;
  }
  return doubts;
}

ResizeRecipe ResizeRecipe::from(const ResizeSettings& s) {
  require(s.config_fault.empty(), "config: ", s.config_fault);
  require(s.config.empty() || s.preset == Preset::none,
          "config and preset are both set; choose one");
  require(!s.tensor_id.empty(), "tensor-id is empty; the tensor needs a name");
  require(std::isfinite(s.scale) && s.scale != 0, "scale is ", s.scale,
          "; it must be finite and not 0");
  require(s.video_direction != GST_VIDEO_ORIENTATION_CUSTOM,
          "video-direction=custom is not supported");
  require(!s.rois || s.output != Output::video,
          "rois needs output=tensor or attach: video holds one picture");
  const ResizeSettings preset = s.preset_defaults();
  const bool is_normalised_by_preset =
      preset.mean != ResizeSettings{}.mean && (s.mean == preset.mean || s.std == preset.std);
  require(s.color != Color::gray || !is_normalised_by_preset,
          "the preset normalises three channels, and color=gray has one; set mean and std to one "
          "number each");

  const ResizeOptions options{
      .fit = {s.keep_ratio, s.keep_center, s.upscale, s.rounding, s.short_side,
              s.floors_crop ? Rounding::floor : Rounding::nearest},
      .method = s.method,
      .antialias = s.antialias,
      .pad_value = per_channel("pad-value", s.pad_value, s.color),
      .color = s.color,
      .scale = s.scale,
      .mean = per_channel("mean", s.mean, s.color),
      .std = per_channel("std", s.std, s.color),
      .tone_map = s.tone_map};
  ImageInfo image{s.layout, s.color, {0, 0, 0}, {255, 255, 255}};
  for (int c = 0; c < 3; ++c) {
    require(options.pad_value[c] >= 0 && options.pad_value[c] <= 255, "pad-value is \"",
            s.pad_value, "\"; it must be from 0 to 255");
    require(options.std[c] != 0, "std is \"", s.std, "\"; it must not be 0");
    if (s.dtype == DType::uint8) continue;
    image.low[c] = -options.mean[c] / options.std[c];
    image.high[c] = (255 * s.scale - options.mean[c]) / options.std[c];
  }
  const RegionChoice regions{{"roi-classes", s.roi_classes}, s.roi_min_size, s.roi_margin};
  return {options, parse_crop(s.crop), orientation_of(s.video_direction), image,
          s.rois ? std::optional(regions) : std::nullopt};
}

}  // namespace cudatensor::gst
