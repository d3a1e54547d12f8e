// Puts samples into a format's memory on a backend, and reads images back.
#pragma once

#include <algorithm>
#include <cmath>
#include <deque>
#include <functional>

#include "tests/support/backend.hpp"
#include "tests/support/resize_reference.hpp"

namespace cudatensor::test {

inline constexpr ColorSpace kBt601{false, 0.299, 0.114};
inline constexpr ColorSpace kBt709{false, 0.2126, 0.0722};

/// Each sample is `value(component, x, y)`.
inline Samples make_samples(const PixelFormat& format, const Size& size, const ColorSpace& color,
                            const std::function<double(int, int, int)>& value) {
  Samples samples{.model = format.model, .size = size, .color = color};
  samples.chroma_span_x = 1 << format.components[1].log2_subsampling_x;
  samples.chroma_span_y = 1 << format.components[1].log2_subsampling_y;
  for (int c = 0; c < format.component_count(); ++c) {
    Grid& grid =
        samples.components.emplace_back(divide_up(size.width, c > 0 ? samples.chroma_span_x : 1),
                                        divide_up(size.height, c > 0 ? samples.chroma_span_y : 1));
    for (int y = 0; y < grid.height; ++y) {
      for (int x = 0; x < grid.width; ++x) grid.at(x, y) = value(c, x, y);
    }
    samples.depths[c] = format.components[c].depth;
  }
  return samples;
}

struct Output {
  Size size;
  DType dtype = DType::float32;
  bool interleaved = false;
  int spare_slots = 0;
};

class ResizeTest : public BackendTest {
 protected:
  /// Every bit that is not a sample is set, and each plane ends with its last sample, so that a
  /// stray read shows. `padding` and `misalignment` count words.
  Picture upload(const PixelFormat& format, const Samples& samples, int padding = 0,
                 int misalignment = 0, int stride_multiple = 1) {
    Picture picture{format, samples.size, {}, samples.color};
    const int word = format.word_bytes;
    for (int plane = 0; plane < kMaxPlanes; ++plane) {
      const PlaneExtent extent = plane_extent(format, samples.size, plane);
      const int stride = round_up(extent.row_bytes + padding * word, stride_multiple);
      std::vector<uint8_t> bytes(misalignment * word + extent.bytes(stride), 0xff);
      for (int c = 0; c < format.component_count(); ++c) {
        if (format.components[c].plane != plane) continue;
        pack(format, c, samples.components[c], &bytes[misalignment * word], stride);
      }
      memory_.push_back(to_device(bytes, {std::ssize(bytes)}));
      picture.planes[plane] = {memory_.back().data() + misalignment * word, stride};
    }
    return picture;
  }

  /// With every row aligned for the widest load.
  Picture upload_aligned(const PixelFormat& format, const Samples& samples) {
    return upload(format, samples, 0, 0, 16);
  }

  void drop_uploads() { memory_.clear(); }

  /// For each slot, its channels.
  std::vector<std::vector<Grid>> run(const std::vector<Frame>& frames, const Output& output,
                                     const ResizeOptions& options) const {
    const int64_t slots = std::ssize(frames) + output.spare_slots;
    const int64_t channels = options.color == Color::gray ? 1 : 3;
    const auto [width, height] = output.size;
    const int64_t size = slots * channels * height * width * size_of(output.dtype);
    const auto view = [&](void* data) {
      const Size& s = output.size;
      return output.interleaved
                 ? AnyTensor(data, output.dtype, {slots, s.height, s.width, channels})
                       .permute({0, 3, 1, 2})
                 : AnyTensor(data, output.dtype, {slots, channels, s.height, s.width});
    };
    auto memory = to_device(std::vector<uint8_t>(size, 0xff), {size});
    resize(frames, view(memory.data()), options, stream());

    std::vector<uint8_t> bytes = to_host(memory);
    std::vector images(slots, std::vector(channels, Grid(width, height)));
    visit_dtype(output.dtype, [&](auto item) {
      const auto items = view(bytes.data()).template as<decltype(item), 4>();
      for (int slot = 0; slot < slots; ++slot) {
        for (int c = 0; c < channels; ++c) {
          Grid& grid = images[slot][c];
          for (int i = 0; i < std::ssize(grid.values); ++i) {
            grid.values[i] = static_cast<double>(items[slot][c][i / grid.width][i % grid.width]);
          }
        }
      }
    });
    return images;
  }

 private:
  static void pack(const PixelFormat& format, int c, const Grid& grid, uint8_t* plane, int stride) {
    const Component& component = format.components[c];
    const int word = format.word_bytes;
    const uint32_t mask = ((1U << component.depth) - 1) << component.shift;
    for (int y = 0; y < grid.height; ++y) {
      for (int x = 0; x < grid.width; ++x) {
        const uint32_t bits = static_cast<uint32_t>(grid.at(x, y)) << component.shift | ~mask;
        uint8_t* bytes = plane + y * stride + (component.offset + x * component.step) * word;
        for (int i = 0; i < word; ++i) bytes[format.big_endian ? word - 1 - i : i] &= bits >> 8 * i;
      }
    }
  }

  std::deque<DeviceTensor<uint8_t, 1>> memory_;
};

/// NaN counts as infinitely far.
inline double largest_difference(const std::vector<Grid>& a, const std::vector<Grid>& b) {
  double largest = 0;
  for (size_t c = 0; c < a.size(); ++c) {
    for (size_t i = 0; i < a[c].values.size(); ++i) {
      const double difference = std::abs(a[c].values[i] - b[c].values[i]);
      largest = std::isnan(difference) ? HUGE_VAL : std::max(largest, difference);
    }
  }
  return largest;
}

}  // namespace cudatensor::test
