#include "gst/elements/resize/demands.hpp"

#include <map>

#include "gst/core/caps.hpp"
#include "gst/elements/resize/negotiation.hpp"

namespace cudatensor::gst {
namespace {

template <class T>
auto shown(T value) {
  if constexpr (std::is_same_v<T, Layout>) {
    return value == Layout::nchw ? "nchw" : "nhwc";
  } else if constexpr (std::is_same_v<T, Color>) {
    return value == Color::gray ? "gray" : value == Color::rgb ? "rgb" : "bgr";
  } else {
    return value;
  }
}

bool reads(const ModelInput& model, const ResizeSettings& settings, Output output) {
  if (output == Output::video) return false;
  const bool is_payload = output == Output::tensor;
  if (model.tensor.empty()) return is_payload || settings.tensor_id == "image";
  return model.tensor == settings.tensor_id || (is_payload && model.tensor == "payload");
}

}  // namespace

ResizeSettings meeting(const Demands& demands, ResizeSettings s, GstCaps* downstream) {
  if (s.output == Output::automatic && demands.needs_frames &&
      gst_caps_can_intersect(downstream, join({any_video_caps(), any_batch_caps()}).get()))
    s.output = Output::attach;

  const Size before{s.width, s.height};
  std::map<std::string, std::string> decided_by;
  for (const ModelInput& model : demands.models) {
    if (!reads(model, s, choose_output(s, downstream, false))) continue;
    const auto take = [&]<class T>(const char* property, T& own, bool is_set, T wanted) {
      const auto [first, is_first] = decided_by.emplace(property, model.model);
      require(own == wanted || !is_set, property, " is ", shown(own), ", and the model ",
              model.model, " takes ", property, '=', shown(wanted), "; leave it unset");
      require(own == wanted || is_first, "the model ", first->second, " takes ", property, '=',
              shown(own), ", and the model ", model.model, " takes ", property, '=', shown(wanted),
              "; give each a cudaresize of its own");
      own = wanted;
    };
    const auto [width, height] = model.size;
    if (width > 0) take("width", s.width, s.width_is_set && before.width > 0, width);
    if (height > 0) take("height", s.height, s.height_is_set && before.height > 0, height);
    take("layout", s.layout, s.layout_is_set, model.layout);
    take("dtype", s.dtype, s.dtype_is_set, model.dtype);
    if (model.channels == 1) take("color", s.color, s.color_is_set, Color::gray);
    if (model.channels == 3)
      take("color", s.color, s.color_is_set, s.color == Color::gray ? Color::rgb : s.color);
  }
  if (!s.short_side_is_set && Size{s.width, s.height} != before)
    s.short_side = s.preset_defaults().short_side;
  return s;
}

}  // namespace cudatensor::gst
