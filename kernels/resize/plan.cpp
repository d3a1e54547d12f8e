#include "kernels/resize/plan.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace cudatensor::resizing {
namespace {

// Which of R, G and B each output channel holds.
using ChannelOrder = std::array<int, 3>;
constexpr ChannelOrder kRgbOrder = {0, 1, 2};

const Component& component_of(const PixelFormat& format, int c) {
  return format.components[std::min(c, format.component_count() - 1)];
}

// A stored sample is zero + v * range, for v from 0 to 1, or for chroma from -1/2 to 1/2.
struct Levels {
  double zero;
  double range;
};

Levels levels_of(const PixelFormat& format, const ColorSpace& color, int c) {
  const int depth = component_of(format, c).depth;
  const double unit = (1 << depth) / 256.0;
  const bool chroma = format.model == ColorModel::yuv && c > 0;
  if (color.full_range) return {chroma ? 128 * unit : 0, 256 * unit - 1};
  return chroma ? Levels{128 * unit, 224 * unit} : Levels{16 * unit, 219 * unit};
}

ColorMatrix matrix_to_rgb(const Picture& picture, const ChannelOrder& order) {
  const double kr = picture.color.kr;
  const double kb = picture.color.kb;
  const double kg = 1 - kr - kb;
  const double from_yuv[3][3] = {{1, 0, 2 * (1 - kr)},
                                 {1, -2 * kb * (1 - kb) / kg, -2 * kr * (1 - kr) / kg},
                                 {1, 2 * (1 - kb), 0}};
  ColorMatrix matrix{};
  for (int row = 0; row < 3; ++row) {
    double offset = 0;
    for (int c = 0; c < 3; ++c) {
      const Levels levels = levels_of(picture.format, picture.color, c);
      const double share = picture.format.model == ColorModel::yuv ? from_yuv[order[row]][c]
                                                                   : (order[row] == c ? 1.0 : 0.0);
      const double factor = 255 * share / levels.range;
      matrix.rows[row][c] = static_cast<float>(factor);
      offset -= factor * levels.zero;
    }
    matrix.rows[row][3] = static_cast<float>(offset);
  }
  return matrix;
}

ColorMatrix matrix_to_yuv(const MutablePicture& video) {
  const double kr = video.color.kr;
  const double kb = video.color.kb;
  const double kg = 1 - kr - kb;
  const double from_rgb[3][3] = {{kr, kg, kb},
                                 {-kr / (2 * (1 - kb)), -kg / (2 * (1 - kb)), 0.5},
                                 {0.5, -kg / (2 * (1 - kr)), -kb / (2 * (1 - kr))}};
  ColorMatrix matrix{};
  for (int row = 0; row < 3; ++row) {
    const Levels levels = levels_of(video.format, video.color, row);
    for (int c = 0; c < 3; ++c) {
      matrix.rows[row][c] = static_cast<float>(from_rgb[row][c] * levels.range / 255);
    }
    matrix.rows[row][3] = static_cast<float>(levels.zero);
  }
  return matrix;
}

struct Span {
  int start;
  int length;
};

// `area` of the picture fills `scaled` of the image.
AxisMap map_axis(Span area, Span scaled, bool mirror, int log2_subsampling, bool cosited) {
  // Everything is multiplied by `unit`, which makes it whole.
  const double unit = 2.0 * scaled.length;
  const double span = mirror ? -area.length : area.length;
  const double origin = mirror ? area.start + area.length : area.start;
  const double subsampling = 1 << log2_subsampling;
  const double first_site = scaled.length * (cosited ? 1 : subsampling);
  return {2 * span, origin * unit + (1 - 2.0 * scaled.start) * span - first_site,
          unit * subsampling, area.start >> log2_subsampling,
          (area.start + area.length - 1) >> log2_subsampling};
}

// The order in which R, G and B lie in memory.
ChannelOrder order_in(const PixelFormat& format) {
  ChannelOrder order = kRgbOrder;
  if (format.model != ColorModel::rgb) return order;
  std::sort(order.begin(), order.end(), [&](int a, int b) {
    return std::pair(format.components[a].offset, a) < std::pair(format.components[b].offset, b);
  });
  return order;
}

// Packed 8-bit RGB has triplets once its components are listed as they lie in memory.
void find_triplets(const PixelFormat& format, FramePlan& plan) {
  const ChannelOrder order = order_in(format);
  const Component& first = format.components[order[0]];
  for (int c = 0; c < 3; ++c) {
    const Component& own = format.components[order[c]];
    if (format.model != ColorModel::rgb || format.word_bytes != 1 || own.plane != first.plane ||
        own.offset != first.offset + c || own.step != first.step ||
        own.log2_subsampling_x + own.log2_subsampling_y > 0) {
      return;
    }
  }
  const FramePlan listed = plan;
  for (int c = 0; c < 3; ++c) {
    plan.sources.components[c] = listed.sources.components[order[c]];
    for (int row = 0; row < 3; ++row) plan.to_rgb.rows[row][c] = listed.to_rgb.rows[row][order[c]];
  }
  plan.has_triplets = true;
}

FramePlan plan_frame(const Frame& frame, const Size& image, const ResizeOptions& options,
                     const ChannelOrder& order) {
  const Picture& picture = frame.picture;
  check_picture("resize", picture);
  const Placement placement = place(frame, image, options.fit);
  const auto& [mirror_x, mirror_y, transpose] = frame.orientation;
  const Rect area = frame.area();
  const Span across{placement.scaled.x, placement.scaled.width};
  const Span down{placement.scaled.y, placement.scaled.height};

  const bool maps_tones = options.tone_map && picture.color.transfer != Transfer::sdr;
  FramePlan plan{describe_sources(picture),
                 {},
                 matrix_to_rgb(picture, maps_tones ? kRgbOrder : order),
                 placement.content,
                 transpose};
  if (maps_tones) {
    plan.tones = {picture.color.transfer, picture.color.has_wide_gamut};
    for (int c = 0; c < 3; ++c) plan.tones.order[c] = static_cast<uint8_t>(order[c]);
  }
  for (int g = 0; g < 2 && !area.empty(); ++g) {
    const Component& component = component_of(picture.format, g);
    plan.grids[g] = {map_axis({area.x, area.width}, transpose ? down : across, mirror_x,
                              component.log2_subsampling_x, picture.color.cosited_x),
                     map_axis({area.y, area.height}, transpose ? across : down, mirror_y,
                              component.log2_subsampling_y, picture.color.cosited_y)};
  }
  find_triplets(picture.format, plan);
  return plan;
}

Filter filter_of(const ResizeOptions& options) {
  return {options.method, options.antialias && options.method != Method::nearest};
}

float checked_pad(double value) {
  require(value >= 0 && value <= 255, "resize: the pad value is ", value,
          "; it must be from 0 to 255");
  return static_cast<float>(value);
}

Target tensor_target(const AnyTensor& images, const ResizeOptions& options) {
  const DType dtype = images.dtype();
  require(dtype == DType::uint8 || (is_float(dtype) && dtype != DType::float64),
          "resize: the images are ", dtype, "; use uint8, float16, bfloat16 or float32");
  const int channels = options.color == Color::gray ? 1 : 3;
  require(images.rank() == 4 && images.size(1) == channels, "resize: the images are ",
          images.shape(), "; they must be [N,", channels, ",H,W]");
  require(images.size(0) <= UINT16_MAX, "resize: ", images.size(0),
          " images are more than the limit of ", UINT16_MAX);
  const auto side = [&](int axis) { return std::min<int64_t>(images.size(axis), INT32_MAX); };

  Target target{};
  target.size = {static_cast<int>(side(3)), static_cast<int>(side(2))};
  check_size("resize", "the image", target.size);
  const bool interleaved = channels == 3 && images.stride(1) == 1 && images.stride(3) == 3;
  require(interleaved || images.stride(3) == 1 || images.size(3) == 1, "resize: the strides ",
          images.strides(), " of the images are neither planar nor interleaved");
  target.packing = interleaved ? Packing::interleaved : Packing::planar;
  target.slots = static_cast<int>(images.size(0));
  target.slot_stride = images.stride(0) * size_of(dtype);
  target.dtype = dtype;
  target.channels = channels;

  for (int c = 0; c < 3; ++c) {
    const int own = std::min(c, channels - 1);
    target.planes[c] =
        static_cast<uint8_t*>(images.data()) + own * images.stride(1) * size_of(dtype);
    target.strides[c] = images.stride(2) * size_of(dtype);
    target.pad[c] = checked_pad(options.pad_value[own]);
    const bool normalized = is_float(dtype);
    target.gain[c] = normalized ? static_cast<float>(options.scale / options.std[own]) : 1;
    target.bias[c] = normalized ? static_cast<float>(-options.mean[own] / options.std[own]) : 0;
    require(std::isfinite(target.gain[c]) && std::isfinite(target.bias[c]), "resize: scale ",
            options.scale, ", mean ", options.mean[own], " and std ", options.std[own],
            " do not give finite values");
  }
  return target;
}

Packing packing_of(const PixelFormat& format) {
  const auto& [first, second, third] = format.components;
  if (format.word_bytes == 1 && format.model == ColorModel::yuv) {
    if (first.step == 1 && second.log2_subsampling_x == 1 && second.log2_subsampling_y == 1) {
      return Packing::yuv420;
    }
  } else if (format.word_bytes == 1) {
    if (first.step == 1) return Packing::planar;
    if (first.step == 3 && format.model == ColorModel::rgb) return Packing::interleaved;
    if (first.step == 4 && format.model == ColorModel::rgb) {
      const bool starts_with_color = std::min({first.offset, second.offset, third.offset}) == 0;
      return starts_with_color ? Packing::filler_last : Packing::filler_first;
    }
  }
  throw InvalidArgument("resize: video comes out as 8-bit RGB, gray or 4:2:0 YUV only");
}

Target video_target(const MutablePicture& video, const ResizeOptions& options) {
  check_picture("resize", video);
  const PixelFormat& format = video.format;
  Target target{};
  target.size = video.size;
  target.slots = 1;
  target.dtype = DType::uint8;
  target.packing = packing_of(format);
  target.channels = format.component_count();

  const bool is_yuv = target.packing == Packing::yuv420;
  const Levels levels = is_yuv ? Levels{0, 255} : levels_of(format, video.color, 0);
  const ChannelOrder order = order_in(format);
  for (int c = 0; c < 3; ++c) {
    const Component& component = component_of(format, order[c]);
    target.planes[c] = video.planes[component.plane].data + (is_yuv ? component.offset : 0);
    target.strides[c] = video.planes[component.plane].stride;
    target.pad[c] = checked_pad(options.pad_value[order[c]]);
    target.gain[c] = static_cast<float>(levels.range / 255);
    target.bias[c] = static_cast<float>(levels.zero);
  }
  if (is_yuv) {
    target.to_yuv = matrix_to_yuv(video);
    target.chroma_step = format.components[1].step;
    target.next_column_weight = video.color.cosited_x ? 0 : 0.5;
    target.next_row_weight = video.color.cosited_y ? 0 : 0.5;
  }
  return target;
}

}  // namespace

Sources describe_sources(const Picture& picture) {
  Sources sources{{}, picture.format.word_bytes, picture.format.big_endian};
  for (int c = 0; c < 3; ++c) {
    const Component& component = component_of(picture.format, c);
    sources.components[c] = {picture.planes[component.plane].data,
                             picture.planes[component.plane].stride,
                             plane_extent(picture.format, picture.size, component.plane).row_bytes,
                             static_cast<uint16_t>(component.offset),
                             static_cast<uint16_t>(component.step),
                             static_cast<uint16_t>(component.shift),
                             static_cast<uint16_t>((1 << component.depth) - 1)};
  }
  return sources;
}

Plan make_plan(const std::vector<Frame>& frames, const AnyTensor& images,
               const ResizeOptions& options) {
  Plan plan{{}, filter_of(options), tensor_target(images, options)};
  require(frames.size() <= static_cast<size_t>(plan.target.slots), "resize: ", frames.size(),
          " frames do not fit into ", plan.target.slots, " images");
  const ChannelOrder order = options.color == Color::bgr ? ChannelOrder{2, 1, 0} : kRgbOrder;
  plan.frames.reserve(frames.size());
  for (const Frame& frame : frames) {
    plan.frames.push_back(plan_frame(frame, plan.target.size, options, order));
  }
  return plan;
}

Plan make_plan(const Frame& frame, const MutablePicture& video, const ResizeOptions& options) {
  const Target target = video_target(video, options);
  return {
      {plan_frame(frame, video.size, options, order_in(video.format))}, filter_of(options), target};
}

}  // namespace cudatensor::resizing
