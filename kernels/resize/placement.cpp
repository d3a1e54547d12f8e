#include "kernels/resize/placement.hpp"

#include <cmath>
#include <utility>

#include "tensor/error.hpp"

namespace cudatensor {
namespace {

struct Shown {
  double width;
  double height;
};

// Upright and in square pixels.
Shown shown_size(const Frame& frame) {
  const Rect area = frame.surround.value_or(frame.area());
  const double width = area.width * frame.pixel_aspect;
  const double height = area.height;
  return frame.orientation.transpose ? Shown{height, width} : Shown{width, height};
}

int to_pixels(double side, Rounding rounding) {
  constexpr double kLongest = 1 << 29;
  require(side <= kLongest, "resize: the scaled picture would be ", side, " pixels long");
  const double whole = rounding == Rounding::floor ? std::floor(side) : std::nearbyint(side);
  return std::max(1, static_cast<int>(whole));
}

// The operations and their order are those of Ultralytics and YOLOX, rounding errors included.
Rect fit_inside(const Shown& shown, const Size& image, const Fit& fit) {
  double ratio = std::min(image.width / shown.width, image.height / shown.height);
  if (!fit.upscale) ratio = std::min(ratio, 1.0);
  const int width = to_pixels(shown.width * ratio, fit.rounding);
  const int height = to_pixels(shown.height * ratio, fit.rounding);
  if (!fit.keep_center) return {0, 0, width, height};
  return {(image.width - width) / 2, (image.height - height) / 2, width, height};
}

// As torchvision's Resize and CenterCrop, which pads a picture that is too small.
Rect crop_center(const Shown& shown, const Size& image, const Fit& fit) {
  const int short_side = fit.short_side;
  const double shortest = std::min(shown.width, shown.height);
  const auto scale = [&](double side) {
    return side == shortest ? short_side : to_pixels(short_side * side / shortest, Rounding::floor);
  };
  const auto offset = [&](int side, int room) {
    return side < room || fit.crop_rounding == Rounding::floor
               ? (room - side) / 2
               : -static_cast<int>(std::nearbyint((side - room) / 2.0));
  };
  const int width = scale(shown.width);
  const int height = scale(shown.height);
  return {offset(width, image.width), offset(height, image.height), width, height};
}

// Where the area lies, to the nearest pixel, if its surround fills `whole`.
Rect part_of(const Rect& whole, const Rect& surround, const Frame& frame) {
  const auto span = [](int before, int length, int total, bool mirror, int room) {
    if (mirror) before = total - before - length;
    const auto scale = [&](double edge) {
      return static_cast<int>(std::lround(edge * room / total));
    };
    const int start = std::min(scale(before), room - 1);
    return std::pair(start, std::max(scale(before + length) - start, 1));
  };
  const Rect area = frame.area();
  const auto& [mirror_x, mirror_y, transpose] = frame.orientation;
  auto across = span(area.x - surround.x, area.width, surround.width, mirror_x,
                     transpose ? whole.height : whole.width);
  auto down = span(area.y - surround.y, area.height, surround.height, mirror_y,
                   transpose ? whole.width : whole.height);
  if (transpose) std::swap(across, down);
  return {whole.x + across.first, whole.y + down.first, across.second, down.second};
}

Affine map_to_frame(const Frame& frame, const Rect& scaled) {
  const Rect area = frame.area();
  Affine map{};
  const auto set_row = [&](int row, int start, int length, bool mirror) {
    const bool from_y = frame.orientation.transpose != (row == 1);
    const double scaled_start = from_y ? scaled.y : scaled.x;
    const double scaled_length = from_y ? scaled.height : scaled.width;
    const int span = mirror ? -length : length;
    map[3 * row + (from_y ? 1 : 0)] = span / scaled_length;
    map[3 * row + 2] = (mirror ? start + length : start) - scaled_start * span / scaled_length;
  };
  set_row(0, area.x, area.width, frame.orientation.mirror_x);
  set_row(1, area.y, area.height, frame.orientation.mirror_y);
  return map;
}

}  // namespace

Placement place(const Frame& frame, const Size& image, const Fit& fit) {
  const Rect area = frame.area();
  if (area.empty()) return {};
  require(intersect(area, Rect::of(frame.picture.size)) == area, "resize: the crop ", area,
          " is not within the picture of ", frame.picture.size);
  require(frame.pixel_aspect > 0 && std::isfinite(frame.pixel_aspect),
          "resize: the pixel aspect ratio is ", frame.pixel_aspect, "; it must be positive");
  require(fit.short_side >= 0 && fit.short_side <= kMaxSide, "resize: the short side is ",
          fit.short_side, "; it must be from 0 to the limit of ", kMaxSide, " pixels");

  Rect scaled = Rect::of(image);
  if (fit.short_side > 0) {
    scaled = crop_center(shown_size(frame), image, fit);
  } else if (fit.keep_ratio) {
    scaled = fit_inside(shown_size(frame), image, fit);
  }
  if (const std::optional<Rect>& surround = frame.surround) {
    require(intersect(area, *surround) == area, "resize: the crop ", area,
            " is not within its surround ", *surround);
    scaled = part_of(scaled, *surround, frame);
  }
  return {scaled, intersect(scaled, Rect::of(image)), map_to_frame(frame, scaled)};
}

Size complete_size(const Size& wanted, const Frame& frame) {
  if (wanted.width > 0 && wanted.height > 0) return wanted;
  const Rect area = frame.area();
  require(!area.empty(), "resize: the picture is empty, so set both width and height");
  const Shown shown = shown_size(frame);
  if (wanted.width > 0) {
    return {wanted.width, to_pixels(wanted.width * shown.height / shown.width, Rounding::nearest)};
  }
  if (wanted.height > 0) {
    return {to_pixels(wanted.height * shown.width / shown.height, Rounding::nearest),
            wanted.height};
  }
  return frame.orientation.transpose ? Size{area.height, area.width} : area.size();
}

}  // namespace cudatensor
