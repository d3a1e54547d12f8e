// Writes a tile out: colour, padding, normalisation, layout and type, four pixels to a thread.
#pragma once

#include "kernels/resize/color.hpp"
#include "kernels/resize/cuda_tile.cuh"

namespace cudatensor::resizing {

inline constexpr int kQuad = 4;

template <class Item>
struct alignas(kQuad * sizeof(Item)) Four {
  Item items[kQuad];
};

/// Whether every row of the target is made of whole, aligned Fours.
inline bool has_whole_fours(const Target& target) {
  const int planes = target.packing == Packing::planar ? target.channels : 1;
  uintptr_t bits = target.slot_stride;
  for (int c = 0; c < planes; ++c) {
    bits |= reinterpret_cast<uintptr_t>(target.planes[c]) | target.strides[c];
  }
  return bits % (kQuad * size_of(target.dtype)) == 0 && target.size.width % kQuad == 0;
}

/// Neighbouring lanes of a warp form a team, which writes one row of the tile at a time.
template <class Item, class Tile, bool WholeFours>
class TileWriter {
 public:
  /// `plan` is read only if the tile shows some of the picture.
  __device__ TileWriter(Tile& tile, Shows shows, const FramePlan& plan, const Target& target)
      : tile_(tile), shows_(shows), plan_(plan), target_(target) {}

  __device__ void write() const {
    if (target_.packing == Packing::planar) {
      target_.channels == 1 ? write_planar<1>() : write_planar<3>();
    } else if (target_.packing == Packing::interleaved) {
      write_interleaved<3, 0>();
    } else if constexpr (std::is_same_v<Item, uint8_t>) {
      if (target_.packing == Packing::filler_first) return write_interleaved<4, 1>();
      if (target_.packing == Packing::filler_last) return write_interleaved<4, 0>();
      write_yuv420();
    }
  }

 private:
  static constexpr int kTeam = Tile::kWidth / kQuad;
  static constexpr int kTeams = Tile::kThreads / kTeam;
  static_assert(2 * kTeam <= 32, "the two rows of a chroma sample must be in one warp");

  struct Quad {
    Triple colors[kQuad];
  };
  using Piece = std::conditional_t<WholeFours, Four<Item>, Item>;

  static __device__ unsigned lane() { return threadIdx.x % kTeam; }
  static __device__ unsigned team() { return threadIdx.x / kTeam; }
  static __device__ int x() { return Tile::left() + lane() * kQuad; }

  __device__ uint8_t* row_of(int plane, unsigned y) const {
    return target_.planes[plane] + blockIdx.z * target_.slot_stride + y * target_.strides[plane];
  }

  // `make(row, colors)` gives `Step` Fours for each plane.
  template <int Planes, int Step, class Make>
  __device__ void write_rows(const Make& make) const {
    const int rows = target_.size.height - Tile::top();
    const int count = (target_.size.width - Tile::left()) * Step;
    uint8_t* to[Planes];
#pragma unroll
    for (int plane = 0; plane < Planes; ++plane) {
      to[plane] = row_of(plane, Tile::top() + team()) +
                  unsigned(Tile::left() * Step * sizeof(Item) + lane() * sizeof(Piece));
    }
#pragma unroll 1
    for (int i = 0; i < Tile::kHeight; i += kTeams) {
      const int row = team() + i;
      if (row >= rows || (kTeams > Tile::kHeight && row >= Tile::kHeight)) return;
      Four<Item> fours[Planes][Step];
      make(row, colors_of(row), fours);
#pragma unroll
      for (int plane = 0; plane < Planes; ++plane) {
        write_run(fours[plane], row, reinterpret_cast<Piece*>(to[plane]), count);
        to[plane] += kTeams * target_.strides[plane];
      }
    }
  }

  __device__ Quad colors_of(int row) const {
    const Triple pad{target_.pad[0], target_.pad[1], target_.pad[2]};
    if (!has_picture(shows_)) return {pad, pad, pad, pad};

    Four<float> samples[3];
#pragma unroll
    for (int c = 0; c < 3; ++c) {
      samples[c] = reinterpret_cast<const Four<float>*>(tile_.samples[row][c])[lane()];
    }
    Quad quad;
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      quad.colors[i] =
          convert(plan_.to_rgb, {samples[0].items[i], samples[1].items[i], samples[2].items[i]});
    }
    if (shows_ == Shows::both) {
      const Rect content = plan_.content;
      const bool in_rows = static_cast<unsigned>(Tile::top() + row - content.y) < content.height;
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {
        if (!in_rows || static_cast<unsigned>(x() + i - content.x) >= content.width) {
          quad.colors[i] = pad;
        }
      }
    }
    return quad;
  }

  __device__ Item item_of(int channel, float level) const {
    const bool zeros = shows_ == Shows::zeros;
    return to_item<Item>(level * (zeros ? 0 : target_.gain[channel]) +
                         (zeros ? 0 : target_.bias[channel]));
  }

  template <int Channels>
  __device__ void write_planar() const {
    write_rows<Channels, 1>([&](int, const Quad& quad, auto& fours) {
#pragma unroll
      for (int i = 0; i < kQuad * Channels; ++i) {
        const int c = i / kQuad;
        const Triple& color = quad.colors[i % kQuad];
        fours[c][0].items[i % kQuad] = item_of(c, Channels == 1 ? luma(color) : color[c]);
      }
    });
  }

  template <int Step, int FirstChannel>
  __device__ void write_interleaved() const {
    write_rows<1, Step>([&](int, const Quad& quad, auto& fours) {
#pragma unroll
      for (int i = 0; i < kQuad * Step; ++i) {
        const int c = i % Step - FirstChannel;
        fours[0][i / kQuad].items[i % kQuad] =
            c >= 0 && c < 3 ? item_of(c, quad.colors[i / Step][c]) : to_item<Item>(255);
      }
    });
  }

  __device__ void write_yuv420() const {
    write_rows<1, 1>([&](int row, const Quad& quad, auto& lumas) {
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {
        lumas[0][0].items[i] = to_item<Item>(convert(target_.to_yuv, 0, quad.colors[i]));
      }
      if (row % 2 == 0) write_chroma(Tile::top() + row, quad, colors_of(row + 1));
    });
  }

  __device__ void write_chroma(int y, const Quad& above, const Quad& below) const {
#pragma unroll
    for (int i = 0; i < kQuad; i += 2) {
      if (x() + i >= target_.size.width) break;
      const Triple color = chroma_color(target_, above.colors[i], above.colors[i + 1],
                                        below.colors[i], below.colors[i + 1], x() + i, y);
      for (int c = 1; c < 3; ++c) {
        row_of(c, y / 2)[(x() + i) / 2 * target_.chroma_step] =
            to_item<Item>(convert(target_.to_yuv, c, color));
      }
    }
  }

  // Each store of a team covers one run of memory, as a part of a sector costs as much as all of
  // it. For that the lanes swap their items, through the row of the tile that they have just read.
  // `to` is this lane's first piece, and `count` the items from the tile's left to the row's end.
  template <int Step>
  __device__ void write_run(const Four<Item> (&fours)[Step], int row, Piece* to, int count) const {
    constexpr int kPieces = sizeof(fours) / sizeof(Piece);
    const Piece* from = reinterpret_cast<const Piece*>(fours);
    if constexpr (kPieces > 1) {
      auto* swapped = reinterpret_cast<Four<Item>*>(tile_.samples[row]);
      __syncwarp();
#pragma unroll
      for (int i = 0; i < Step; ++i) swapped[lane() * Step + i] = fours[i];
      __syncwarp();
      from = reinterpret_cast<const Piece*>(swapped) + lane();
    }
    const int pieces_left = count / (WholeFours ? kQuad : 1) - lane();
#pragma unroll
    for (int i = 0; i < kPieces * kTeam; i += kTeam) {
      const Piece piece = from[i];
      if (i < pieces_left) to[i] = piece;
    }
  }

  Tile& tile_;
  Shows shows_;
  const FramePlan& plan_;
  const Target& target_;
};

}  // namespace cudatensor::resizing
