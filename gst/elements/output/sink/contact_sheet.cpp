#include "gst/elements/output/sink/contact_sheet.hpp"

#include <png.h>

#include <algorithm>
#include <cmath>

namespace cudatensor::gst {
namespace {

constexpr size_t kMostCells = 64;
constexpr size_t kMostPixels = size_t{4096} * 4096;
constexpr int kGap = 2;
constexpr uint8_t kBackground = 255;

}  // namespace

void ContactSheet::add(const SharedTensor& image) {
  require(image.image && image.image->color,
          "a contact sheet needs an image in RGB, BGR or gray; put cudaresize in front");
  for (int64_t slot = 0; slot < std::ssize(*image.slots); ++slot) {
    if (seen_++ % step_ != 0) continue;
    const Size size = cells_.emplace_back(make_cell(image, slot)).size;
    largest_ = {std::max(largest_.width, size.width), std::max(largest_.height, size.height)};
    while (is_overfull()) {
      for (size_t i = 2; i < cells_.size(); i += 2) cells_[i / 2] = std::move(cells_[i]);
      cells_.resize((cells_.size() + 1) / 2);
      step_ *= 2;
    }
  }
}

bool ContactSheet::is_overfull() const {
  const size_t pixels = cells_.size() * largest_.width * largest_.height;
  return cells_.size() > kMostCells || (cells_.size() > 1 && pixels > kMostPixels);
}

ContactSheet::Cell ContactSheet::make_cell(const SharedTensor& image, int64_t slot) {
  const ImageInfo& info = *image.image;
  const AnyConstTensor planes = info.as_nchw(image.host_view());
  Cell cell{{static_cast<int>(planes.size(3)), static_cast<int>(planes.size(2))}};
  cell.rgb.reserve(size_t{3} * cell.size.width * cell.size.height);
  visit_dtype(planes.dtype(), [&](auto item) {
    const auto channels = planes.as<const decltype(item), 4>()[slot];
    for (int y = 0; y < cell.size.height; ++y) {
      for (int x = 0; x < cell.size.width; ++x) {
        for (int rgb = 0; rgb < 3; ++rgb) {
          const int c = info.color == Color::gray ? 0 : info.color == Color::bgr ? 2 - rgb : rgb;
          const double share =
              (static_cast<double>(channels[c][y][x]) - info.low[c]) / (info.high[c] - info.low[c]);
          cell.rgb.push_back(
              static_cast<uint8_t>(std::lround(255 * std::fmin(std::fmax(share, 0), 1))));
        }
      }
    }
  });
  return cell;
}

std::string ContactSheet::png() const {
  if (cells_.empty()) return {};
  const auto columns = static_cast<size_t>(std::ceil(std::sqrt(cells_.size())));
  const size_t width = columns * (largest_.width + kGap) - kGap;
  const size_t height = divide_up(cells_.size(), columns) * (largest_.height + kGap) - kGap;
  std::vector<uint8_t> sheet(3 * width * height, kBackground);
  for (size_t i = 0; i < cells_.size(); ++i) {
    const auto& [size, rgb] = cells_[i];
    const size_t left = i % columns * (largest_.width + kGap);
    const size_t top = i / columns * (largest_.height + kGap);
    for (int y = 0; y < size.height; ++y) {
      std::copy_n(&rgb[size_t{3} * y * size.width], 3 * size.width,
                  &sheet[3 * ((top + y) * width + left)]);
    }
  }

  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(width),
                  .height = static_cast<png_uint_32>(height),
                  .format = PNG_FORMAT_RGB,
                  .flags = PNG_IMAGE_FLAG_FAST};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&image, bytes.data(), &size, 0, sheet.data(), 0, nullptr) == 0) {
    throw Error(concat("cannot encode the contact sheet: ", image.message));
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace cudatensor::gst
