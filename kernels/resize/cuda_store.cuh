// Writes a tile out: colour, padding, normalisation, layout and type, four pixels to a thread.
#pragma once

#include "kernels/resize/color.hpp"
#include "kernels/resize/cuda_tile.cuh"

namespace cudatensor::resizing {

inline constexpr int kQuad = 4;

/// Four pixels side by side, of which the first `count` are inside the image.
struct Quad {
  int x;
  int y;
  int count;
  Triple colors[kQuad];
};

/// Stores the first `count` items, four at once where it can.
template <class Item, int N>
__device__ void store_items(Item* to, const Item (&items)[N], int count) {
  struct alignas(4 * sizeof(Item)) Four {
    Item items[4];
  };
  if (count == N && reinterpret_cast<uintptr_t>(to) % sizeof(Four) == 0) {
#pragma unroll
    for (int i = 0; i < N; i += 4) {
      *reinterpret_cast<Four*>(to + i) = {items[i], items[i + 1], items[i + 2], items[i + 3]};
    }
  } else {
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (i < count) to[i] = items[i];
    }
  }
}

template <class Item>
__device__ Item* row_of(const Target& target, int plane, int y) {
  return reinterpret_cast<Item*>(target.planes[plane] + blockIdx.z * target.slot_stride +
                                 y * target.strides[plane]);
}

/// `item(channel, level)` makes one item.
template <class Item, class MakeItem>
__device__ void store_planar(const Target& target, const Quad& quad, const MakeItem& item) {
#pragma unroll
  for (int c = 0; c < 3; ++c) {
    if (c == target.channels) break;
    Item items[kQuad];
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      items[i] = item(c, target.channels == 1 ? luma(quad.colors[i]) : quad.colors[i][c]);
    }
    store_items(row_of<Item>(target, c, quad.y) + quad.x, items, quad.count);
  }
}

template <class Item, int Step, int FirstChannel, class MakeItem>
__device__ void store_interleaved(const Target& target, const Quad& quad, const MakeItem& item) {
  Item items[kQuad * Step];
#pragma unroll
  for (int i = 0; i < kQuad * Step; ++i) {
    const int c = i % Step - FirstChannel;
    items[i] = c >= 0 && c < 3 ? item(c, quad.colors[i / Step][c]) : to_item<Item>(255);
  }
  store_items(row_of<Item>(target, 0, quad.y) + quad.x * Step, items, quad.count * Step);
}

/// `below` is the same pixels one row down, and is read on even rows only.
inline __device__ void store_yuv420(const Target& target, const Quad& quad, const Quad& below) {
  uint8_t lumas[kQuad];
#pragma unroll
  for (int i = 0; i < kQuad; ++i) {
    lumas[i] = to_item<uint8_t>(convert(target.to_yuv, 0, quad.colors[i]));
  }
  store_items(row_of<uint8_t>(target, 0, quad.y) + quad.x, lumas, quad.count);
  if (quad.y % 2 != 0) return;

#pragma unroll
  for (int i = 0; i < kQuad; i += 2) {
    if (i >= quad.count) break;
    const Triple color = chroma_color(target, quad.colors[i], quad.colors[i + 1], below.colors[i],
                                      below.colors[i + 1], quad.x + i, quad.y);
    for (int c = 1; c < 3; ++c) {
      row_of<uint8_t>(target, c, quad.y / 2)[(quad.x + i) / 2 * target.chroma_step] =
          to_item<uint8_t>(convert(target.to_yuv, c, color));
    }
  }
}

/// What a tile holds.
enum class Shows { picture, padding, zeros };

template <class Tile>
__device__ Quad read_quad(const Tile& tile, Shows shows, const FramePlan& plan,
                          const Target& target, int column, int row) {
  Quad quad{Tile::left() + column, Tile::top() + row};
  quad.count = min(target.size.width - quad.x, kQuad);
  for (Triple& color : quad.colors) color = {target.pad[0], target.pad[1], target.pad[2]};
  if (shows != Shows::picture) return quad;
  const Rect content = plan.content;
  if (quad.y < content.y || quad.y >= content.y + content.height) return quad;

  struct alignas(16) Four {
    float values[kQuad];
  } samples[3];
#pragma unroll
  for (int c = 0; c < 3; ++c) {
    samples[c] = *reinterpret_cast<const Four*>(&tile.samples[c][row][column]);
  }
#pragma unroll
  for (int i = 0; i < kQuad; ++i) {
    const Triple color =
        convert(plan.to_rgb, {samples[0].values[i], samples[1].values[i], samples[2].values[i]});
    if (static_cast<unsigned>(quad.x + i - content.x) < content.width) quad.colors[i] = color;
  }
  return quad;
}

/// `plan` is read only if the tile shows the picture.
template <class Item, class Tile>
__device__ void store_tile(const Tile& tile, Shows shows, const FramePlan& plan,
                           const Target& target) {
  const auto item = [&](int channel, float level) {
    return shows == Shows::zeros ? to_item<Item>(0) : normalize<Item>(target, channel, level);
  };
  constexpr int kQuadsInRow = Tile::kWidth / kQuad;
  const int column = threadIdx.x % kQuadsInRow * kQuad;
  if (Tile::left() + column >= target.size.width) return;
  const int rows = min(Tile::kHeight, target.size.height - Tile::top());

  for (int row = threadIdx.x / kQuadsInRow; row < rows; row += Tile::kThreads / kQuadsInRow) {
    const Quad quad = read_quad(tile, shows, plan, target, column, row);
    if (target.packing == Packing::planar) {
      store_planar<Item>(target, quad, item);
    } else if (target.packing == Packing::interleaved) {
      store_interleaved<Item, 3, 0>(target, quad, item);
    } else if constexpr (std::is_same_v<Item, uint8_t>) {
      if (target.packing == Packing::filler_first) {
        store_interleaved<Item, 4, 1>(target, quad, item);
      } else if (target.packing == Packing::filler_last) {
        store_interleaved<Item, 4, 0>(target, quad, item);
      } else {
        store_yuv420(target, quad, read_quad(tile, shows, plan, target, column, row | 1));
      }
    }
  }
}

}  // namespace cudatensor::resizing
