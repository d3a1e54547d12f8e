#pragma once

#include "kernels/resize/sampling.hpp"

namespace cudatensor::resizing {

template <class Item>
struct UnpackPlan {
  Sources sources;
  Component components[3];
  Rect area;
  Tensor<Item, 3> image;

  template <class Word>
  CUDATENSOR_HD void unpack_sample(int c, int y, int x) const {
    const Source& source = sources.components[c];
    const int64_t row = (area.y + y) >> components[c].log2_subsampling_y;
    const int sample = (area.x + x) >> components[c].log2_subsampling_x;
    const auto* words = reinterpret_cast<const Word*>(source.plane + row * source.stride);
    image[c][y][x] = static_cast<Item>(
        sample_in(words[source.offset + sample * source.step], source, sources.big_endian));
  }
};

template <class Item>
void unpack_on_cuda(const UnpackPlan<Item>& plan, const Stream& stream);

}  // namespace cudatensor::resizing
