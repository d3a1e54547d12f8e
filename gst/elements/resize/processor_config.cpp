#include "gst/elements/resize/processor_config.hpp"

#include <nlohmann/json.hpp>

#include "gst/core/text.hpp"

namespace cudatensor::gst {
namespace {

using Json = nlohmann::json;

// Each family's defaults, as in transformers. The form of `size` says what a bare number means.
const Json& families() {
  static const Json known = [] {
    Json all = Json::parse(R"({
      "Beit": {"size": {"height": 224, "width": 224}, "resample": 3},
      "Blip": {"size": {"height": 384, "width": 384}, "resample": 3},
      "CLIP": {"size": {"shortest_edge": 224}, "resample": 3, "do_center_crop": true},
      "ConvNext": {"size": {"shortest_edge": 384}, "resample": 3, "crop_pct": 0.875},
      "MobileNetV2": {"size": {"shortest_edge": 256}, "do_center_crop": true},
      "RTDetr": {"size": {"height": 640, "width": 640}, "do_normalize": false},
      "Siglip": {"size": {"height": 224, "width": 224}, "resample": 3},
      "ViT": {"size": {"height": 224, "width": 224}},
      "VideoMAE": {"size": {"shortest_edge": 224}, "do_center_crop": true}})");
    for (const char* name : {"Blip", "CLIP"}) {
      all[name]["image_mean"] = {0.48145466, 0.4578275, 0.40821073};
      all[name]["image_std"] = {0.26862954, 0.26130258, 0.27577711};
    }
    all["Bit"] = all["CLIP"];
    return all;
  }();
  return known;
}

Json common_defaults() {
  return {{"do_resize", true},    {"resample", 2},      {"do_center_crop", false},
          {"crop_size", 224},     {"do_rescale", true}, {"rescale_factor", 1.0 / 255},
          {"do_normalize", true}, {"image_mean", 0.5},  {"image_std", 0.5}};
}

// Those that change no pixel.
bool is_harmless(const std::string& key) {
  const Json keys{"image_processor_type",
                  "feature_extractor_type",
                  "processor_class",
                  "do_convert_rgb",
                  "data_format",
                  "input_data_format",
                  "device",
                  "return_tensors",
                  "disable_grouping",
                  "format",
                  "do_convert_annotations",
                  "do_reduce_labels",
                  "reduce_labels"};
  return key.starts_with('_') || std::count(keys.begin(), keys.end(), key) > 0;
}

class Processor {
 public:
  explicit Processor(const Json& file) : values_(common_defaults()) {
    require(file.is_object(), "it must be a JSON object");
    values_.update(families()[family_of(file)]);
    is_square_ = file.value("default_to_square", Json(values_["size"].contains("width"))) == true;
    for (const auto& [key, value] : file.items()) {
      if (value.is_null() || key == "default_to_square") continue;
      if (!values_.contains(key) && value != false && !is_harmless(key)) refuse(key, value);
      values_[key] = value;
    }
  }

  ResizeSettings settings() const {
    ResizeSettings s;
    if (!is_on("do_resize")) refuse("do_resize");
    place(s);
    const Json& filter = values_["resample"];
    if (filter != 0 && filter != 2 && filter != 3) refuse("resample");
    s.method = filter == 0 ? Method::nearest : filter == 2 ? Method::bilinear : Method::bicubic;
    s.antialias = s.floors_crop = true;
    s.scale = is_on("do_rescale") ? number("rescale_factor") : 1;
    if (is_on("do_normalize")) {
      s.mean = numbers("image_mean");
      s.std = numbers("image_std");
    }
    return s;
  }

 private:
  [[noreturn]] static void refuse(const std::string& key, const Json& value) {
    throw InvalidArgument(
        concat('"', key, "\" is ", value.dump(), ", which cudaresize cannot match"));
  }
  [[noreturn]] void refuse(const char* key) const { refuse(key, values_[key]); }

  static std::string family_of(const Json& file) {
    for (const char* key : {"image_processor_type", "feature_extractor_type"}) {
      if (!file.contains(key)) continue;
      const std::string type = file[key].is_string() ? file[key].get<std::string>() : "";
      std::string name =
          type.substr(0, std::min(type.find("ImageProcessor"), type.find("FeatureExtractor")));
      if (!families().contains(name)) refuse(key, file[key]);
      return name;
    }
    // The oldest files name none.
    require(file.contains("size"), "it has no \"image_processor_type\" and no \"size\"");
    return file.contains("crop_pct")                      ? "ConvNext"
           : file.value("do_center_crop", Json()) == true ? "CLIP"
                                                          : "ViT";
  }

  void place(ResizeSettings& s) const {
    const Json& size = values_["size"];
    const bool is_by_short_side = size.is_number() ? !is_square_ : size.contains("shortest_edge");
    if (is_by_short_side && size.is_object() &&
        std::ranges::count_if(size, [](const Json& own) { return !own.is_null(); }) > 1)
      refuse("size");
    Size image = is_by_short_side ? Size{} : size_of("size");
    s.short_side =
        is_by_short_side ? side("size", size.is_number() ? size : size["shortest_edge"]) : 0;
    if (is_by_short_side && values_.contains("crop_pct")) {
      // ConvNeXt stretches from this size on, and crops below it.
      constexpr int kStretchedFrom = 384;
      const double share = number("crop_pct");
      if (share < 0.1 || share > 1) refuse("crop_pct");
      image = {s.short_side, s.short_side};
      s.short_side = image.width < kStretchedFrom ? static_cast<int>(image.width / share) : 0;
    } else if (is_on("do_center_crop")) {
      const Size crop = size_of("crop_size");
      if (is_by_short_side ? std::max(crop.width, crop.height) > s.short_side : crop != image)
        refuse("crop_size");
      image = crop;
    } else if (is_by_short_side) {
      refuse("do_center_crop");
    }
    s.width = image.width;
    s.height = image.height;
  }

  int side(const char* key, const Json& value) const {
    if (!value.is_number_integer() || value < 1 || value > kMaxSide) refuse(key);
    return value.get<int>();
  }

  Size size_of(const char* key) const {
    const Json& own = values_[key];
    if (own.is_array() && own.size() == 2) return {side(key, own[1]), side(key, own[0])};
    if (own.is_object())
      return {side(key, own.value("width", Json())), side(key, own.value("height", Json()))};
    return {side(key, own), side(key, own)};
  }

  bool is_on(const char* key) const {
    if (!values_[key].is_boolean()) refuse(key);
    return values_[key] == true;
  }

  double number(const char* key) const {
    if (!values_[key].is_number()) refuse(key);
    return values_[key].get<double>();
  }

  std::string numbers(const char* key) const {
    const Json& own = values_[key];
    if (own.is_object() || (own.size() != 1 && own.size() != 3)) refuse(key);
    std::string text;
    for (const Json& item : own) {
      if (!item.is_number()) refuse(key);
      text += concat(text.empty() ? "" : ",", item.dump());
    }
    return text;
  }

  Json values_;
  bool is_square_;
};

}  // namespace

ResizeSettings read_processor_config(const std::string& path) {
  const Json file = Json::parse(read_text(path), nullptr, false);
  require(!file.is_discarded(), path, " is not JSON");
  try {
    return Processor(file).settings();
  } catch (const InvalidArgument& error) {
    throw InvalidArgument(concat(path, ": ", error.what()));
  }
}

}  // namespace cudatensor::gst
