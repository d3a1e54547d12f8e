#include "gst/elements/resize/negotiation.hpp"

#include "gst/core/caps.hpp"

namespace cudatensor::gst {
namespace {

// A side that downstream fixes, or 0.
int fixed_side(const GValue* value) {
  return value != nullptr && G_VALUE_HOLDS_INT(value) ? g_value_get_int(value) : 0;
}

Size size_for(const OutputRequest& request, const Size& downstream) {
  const ResizeSettings& settings = request.settings;
  const Size size = complete_size({settings.width > 0 ? settings.width : downstream.width,
                                   settings.height > 0 ? settings.height : downstream.height},
                                  request.first_frame);
  check_size("cudaresize", "the output", size);
  return size;
}

void require_taken(bool taken, GstCaps* ours, const OutputRequest& request) {
  if (taken) return;
  throw InvalidArgument(concat("downstream does not take ", to_string(ours), "; it takes ",
                               to_string(request.downstream).substr(0, 400)));
}

Size tensor_size_downstream(const OutputRequest& request) {
  const Ref<GstCaps> tensors = intersect(request.downstream, any_tensor_caps().get());
  if (gst_caps_is_empty(tensors.get())) return {};
  const GValue* dims = gst_structure_get_value(gst_caps_get_structure(tensors.get(), 0), "dims");
  if (dims == nullptr || !GST_VALUE_HOLDS_ARRAY(dims) || gst_value_array_get_size(dims) != 4)
    return {};
  const int height_axis = request.settings.layout == Layout::nchw ? 2 : 1;
  return {fixed_side(gst_value_array_get_value(dims, height_axis + 1)),
          fixed_side(gst_value_array_get_value(dims, height_axis))};
}

OutputFormat tensor_format(Output kind, const OutputRequest& request) {
  const ResizeSettings& settings = request.settings;
  const Size size =
      size_for(request, kind == Output::tensor ? tensor_size_downstream(request) : Size{});
  const int channels = settings.color == Color::gray ? 1 : 3;
  const TensorType type{settings.dtype,
                        settings.layout == Layout::nchw
                            ? Shape{request.slots, channels, size.height, size.width}
                            : Shape{request.slots, size.height, size.width, channels}};
  type.bytes();
  const Ref<GstCaps> caps =
      kind == Output::tensor ? tensor_caps(type) : Ref<GstCaps>::share(request.input);
  require_taken(gst_caps_can_intersect(caps.get(), request.downstream), caps.get(), request);
  return {kind, caps, size, type};
}

Ref<GstCaps> video_candidates(const OutputRequest& request) {
  const Ref<GstCaps> ours = writable_video_caps(request.has_cuda);
  if (const GValue* rate =
          gst_structure_get_value(gst_caps_get_structure(request.input, 0), "framerate")) {
    gst_caps_set_value(ours.get(), "framerate", rate);
  }
  const ResizeSettings& settings = request.settings;
  if (settings.width > 0)
    gst_caps_set_simple(ours.get(), "width", G_TYPE_INT, settings.width, nullptr);
  if (settings.height > 0)
    gst_caps_set_simple(ours.get(), "height", G_TYPE_INT, settings.height, nullptr);
  Ref<GstCaps> both = intersect(request.downstream, ours.get());
  require_taken(!gst_caps_is_empty(both.get()), ours.get(), request);
  return both;
}

// Square, unless the frame's own pixels pass through one for one.
void choose_pixel_aspect(GstStructure* fields, const Size& size, const OutputRequest& request) {
  const Frame& frame = request.first_frame;
  int numerator = 1;
  int denominator = 1;
  if (!request.settings.keep_ratio && request.settings.short_side == 0 &&
      size == complete_size({}, frame)) {
    gst_structure_get_fraction(gst_caps_get_structure(request.input, 0), "pixel-aspect-ratio",
                               &numerator, &denominator);
    if (frame.orientation.transpose) std::swap(numerator, denominator);
  }
  gst_structure_fixate_field_nearest_fraction(fields, "pixel-aspect-ratio", numerator, denominator);
}

OutputFormat video_format(const OutputRequest& request) {
  Ref caps(gst_caps_make_writable(gst_caps_truncate(video_candidates(request).release())));
  GstStructure* fields = gst_caps_get_structure(caps.get(), 0);
  const Size wanted = size_for(request, {fixed_side(gst_structure_get_value(fields, "width")),
                                         fixed_side(gst_structure_get_value(fields, "height"))});
  gst_structure_fixate_field_nearest_int(fields, "width", wanted.width);
  gst_structure_fixate_field_nearest_int(fields, "height", wanted.height);
  choose_pixel_aspect(fields, wanted, request);
  const Color color = request.settings.color;
  gst_structure_fixate_field_string(fields, "format",
                                    color == Color::gray  ? "GRAY8"
                                    : color == Color::bgr ? "BGR"
                                                          : "RGB");
  caps = Ref(gst_caps_fixate(caps.release()));

  // Whatever downstream left open is spelt out, so that no one has to guess it as we did.
  fields = gst_caps_get_structure(caps.get(), 0);
  if (VideoFormat(caps.get()).pixels.model == ColorModel::yuv) {
    if (!gst_structure_has_field(fields, "chroma-site"))
      gst_structure_set(fields, "chroma-site", G_TYPE_STRING, "jpeg", nullptr);
    const GstVideoColorimetry colorimetry = VideoFormat(caps.get()).info.colorimetry;
    if (!gst_structure_has_field(fields, "colorimetry")) {
      gst_structure_set(fields, "colorimetry", G_TYPE_STRING,
                        take_string(gst_video_colorimetry_to_string(&colorimetry)).c_str(),
                        nullptr);
    }
  }
  auto video = std::make_shared<const VideoFormat>(caps.get());
  return {Output::video, caps, video->size(), {}, video};
}

}  // namespace

Ref<GstCaps> writable_video_caps(bool with_cuda) {
  Ref system(gst_caps_from_string(
      concat(
          kVideoMedia,
          ",format={RGB,BGR,RGBx,BGRx,RGBA,BGRA,ARGB,ABGR,RGBP,BGRP,GBR,NV12,NV21,I420,YV12,xRGB,"
          "xBGR,GRAY8},width=[1,",
          kMaxSide, "],height=[1,", kMaxSide,
          "],pixel-aspect-ratio=[1/2147483647,2147483647/1],interlace-mode=progressive")
          .c_str()));
  if (!with_cuda) return system;
  return join({system, intersect(in_cuda_memory(system.get()).get(), common_cuda_caps().get())});
}

Output choose_output(const ResizeSettings& settings, GstCaps* downstream, bool input_is_batch) {
  require(
      !input_is_batch || settings.output != Output::video,
      "output=video takes one stream, and the input is a frame batch; use output=tensor or attach");
  if (settings.output != Output::automatic) return settings.output;
  if (gst_caps_can_intersect(downstream, any_tensor_caps().get())) return Output::tensor;
  return input_is_batch || settings.rois ? Output::attach : Output::video;
}

OutputFormat choose_format(Output kind, const OutputRequest& request) {
  return kind == Output::video ? video_format(request) : tensor_format(kind, request);
}

}  // namespace cudatensor::gst
