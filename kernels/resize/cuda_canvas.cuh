// A tile's finished items wait in shared memory, laid out as the target's are. Samplers paint them
// in the order that suits the picture, and the block then copies them out in wide, whole runs.
#pragma once

#include "kernels/resize/cuda_tile.cuh"
#include "kernels/resize/tone_map.hpp"

namespace cudatensor::resizing {

/// A row of the canvas is made of segments, each as many items long as the tile is wide: one for
/// each plane, or as many as it takes to hold the interleaved pixels. Sizes are in bytes.
struct CanvasLayout {
  static constexpr int kMaxSegments = 4;

  /// Where a segment of the first tile goes.
  struct Destination {
    uint8_t* top;
    int64_t stride;
    int skipped = INT32_MAX;  ///< How far that is into a row. By default there is no such segment.
  };

  Size size;    ///< In pixels. Both sides are powers of two.
  DType dtype;  ///< Float RGB for yuv420, whose samples are made on the way out.
  int segment_bytes;
  int pixel_bytes;
  int pitch;
  int channel_offsets[3];
  int filler_offset;   ///< -1 if pixels have no fourth byte.
  unsigned alignment;  ///< Its lowest bit that is set divides the address of every segment.
  Destination destinations[kMaxSegments];

  CanvasLayout() = default;

  CanvasLayout(const Target& target, const Size& tile) : size(tile) {
    const Packing packing = target.packing;
    const bool has_filler = packing == Packing::filler_first || packing == Packing::filler_last;
    dtype = packing == Packing::yuv420 ? DType::float32 : target.dtype;
    const bool planar = packing == Packing::planar || packing == Packing::yuv420;
    const int item_bytes = static_cast<int>(size_of(dtype));
    const int segments = has_filler ? 4 : target.channels;
    segment_bytes = tile.width * item_bytes;
    pixel_bytes = planar ? item_bytes : segments * item_bytes;
    // The gap spreads a transposed picture's pixels over the banks.
    pitch = round_up<int>(segments * segment_bytes, sizeof(uint4)) + sizeof(uint4);
    filler_offset = !has_filler ? -1 : packing == Packing::filler_first ? 0 : 3;
    alignment = segment_bytes | target.slot_stride;
    for (int c = 0; c < 3; ++c) {
      channel_offsets[c] = planar ? std::min(c, segments - 1) * segment_bytes
                                  : (filler_offset == 0 ? c + 1 : c) * item_bytes;
    }
    for (int s = 0; s < segments; ++s) {
      const int plane = planar ? s : 0;
      const int skipped = planar ? 0 : s * segment_bytes;
      destinations[s] = {target.planes[plane] + skipped, target.strides[plane], skipped};
      alignment |= reinterpret_cast<uintptr_t>(destinations[s].top) | destinations[s].stride;
    }
  }

  CUDATENSOR_HD int bytes() const { return size.height * pitch; }
};

class Canvas {
 public:
  /// `maps_tones` is a constant, so that the other kernels have none of that code.
  __device__ Canvas(uint8_t* memory, const CanvasLayout& layout, const Target& target,
                    bool maps_tones)
      : memory_(memory), layout_(layout), target_(target), maps_tones_(maps_tones) {}

  /// Paints one of the picture's columns. It may run on into the tile's padding.
  class Brush {
   public:
    __device__ Brush(const Canvas& canvas, const FramePlan& plan, int column)
        : canvas_(canvas),
          plan_(plan),
          top_(plan.transpose ? canvas.at(0, column) : canvas.at(column, 0)),
          row_bytes_(plan.transpose ? canvas.layout_.pixel_bytes : canvas.layout_.pitch),
          column_bytes_(plan.transpose ? canvas.layout_.pitch : canvas.layout_.pixel_bytes) {}

    /// `samples` are filtered, in the picture's own colour model, for every `Step`th row.
    template <int Step, int N>
    __device__ void paint(int first_row, const Triple (&samples)[N]) const {
      paint(samples, [&](int i) { return int2{0, first_row + i * Step}; });
    }

    /// The same at any places. `place_of(i)` gives the columns to the right, and the row.
    template <int N, class PlaceOf>
    __device__ void paint(const Triple (&samples)[N], const PlaceOf& place_of) const {
      Triple colors[N];
#pragma unroll
      for (int i = 0; i < N; ++i) colors[i] = convert(plan_.to_rgb, samples[i]);
      if (canvas_.maps_tones_ && plan_.tones.transfer != Transfer::sdr) {
#pragma unroll
        for (Triple& color : colors) color = tone_mapped(plan_.tones, color);
      }
      if (canvas_.target_.channels == 1) {
        for (Triple& color : colors) color = gray_of(color);
      }
      visit_item_type(canvas_.layout_.dtype, [&](auto item) {
#pragma unroll
        for (int i = 0; i < N; ++i) {
          const auto [x, y] = place_of(i);
          canvas_.put(top_ + y * row_bytes_ + x * column_bytes_,
                      canvas_.pixel_of<decltype(item)>(colors[i]));
        }
      });
    }

   private:
    const Canvas& canvas_;
    const FramePlan& plan_;
    uint8_t* top_;
    int row_bytes_;
    int column_bytes_;
  };

  /// What follows is the sampler's.
  __device__ uint8_t* end() const { return memory_ + layout_.bytes(); }

  /// Paints over the padding, and any fourth bytes. With no picture in the tile, one row stands for
  /// them all.
  template <int Width, int Threads>
  __device__ void paint_background(const Tile& tile, bool has_frame) const {
    if (!tile.has_padding() && layout_.filler_offset < 0) return;
    __syncthreads();
    const Triple pad{target_.pad[0], target_.pad[1], target_.pad[2]};
    const int x = threadIdx.x % Width;
    const int rows = tile.has_picture() ? tile.y.length : 1;
    if (threadIdx.x / Width >= rows) return;
    visit_item_type(layout_.dtype, [&](auto item) {
      using Item = decltype(item);
      const Pixel<Item> pixel =
          has_frame ? pixel_of<Item>(target_.channels == 1 ? gray_of(pad) : pad) : Pixel<Item>{};
#pragma unroll 1
      for (int y = threadIdx.x / Width; y < rows; y += Threads / Width) {
        if (!tile.x.shows(x) || !tile.y.shows(y)) put(at(x, y), pixel);
        if (layout_.filler_offset >= 0) at(x, y)[layout_.filler_offset] = 255;
      }
    });
  }

  template <int Width, int Threads>
  __device__ void copy_out(const Tile& tile) const {
    const Rect area{tile.x.origin, tile.y.origin, min(target_.size.width - tile.x.origin, Width),
                    min(target_.size.height - tile.y.origin, tile.y.length)};
    const int pitch = tile.has_picture() ? layout_.pitch : 0;
    const unsigned alignment = layout_.alignment | area.width * layout_.pixel_bytes;
    if (target_.packing == Packing::yuv420) return write_yuv420<Width, Threads>(area, pitch);
    if (alignment % 16 == 0) return copy_pieces<uint4, Threads>(area, pitch);
    if (alignment % 4 == 0) return copy_pieces<uint32_t, Threads>(area, pitch);
    if (alignment % 2 == 0) return copy_pieces<uint16_t, Threads>(area, pitch);
    copy_pieces<uint8_t, Threads>(area, pitch);
  }

 private:
  template <class Item>
  struct Pixel {
    Item items[3];
  };

  // It is long, and a kernel paints in many places.
  static __device__ __noinline__ Triple tone_mapped(ToneMap map, Triple color) {
    return map_tones(map, color);
  }

  // Gray is painted three times over in one place, so that it needs no code of its own.
  static __device__ Triple gray_of(const Triple& rgb) { return {luma(rgb), luma(rgb), luma(rgb)}; }

  __device__ uint8_t* at(int x, int y) const {
    return memory_ + y * layout_.pitch + x * layout_.pixel_bytes;
  }

  template <class Item>
  __device__ Pixel<Item> pixel_of(const Triple& color) const {
    return {normalize<Item>(target_, 0, color[0]), normalize<Item>(target_, 1, color[1]),
            normalize<Item>(target_, 2, color[2])};
  }

  template <class Item>
  __device__ void put(uint8_t* at, const Pixel<Item>& pixel) const {
#pragma unroll
    for (int c = 0; c < 3; ++c) {
      *reinterpret_cast<Item*>(at + layout_.channel_offsets[c]) = pixel.items[c];
    }
  }

  __device__ uint8_t* row_of(int plane, unsigned y) const {
    return target_.planes[plane] + blockIdx.z * target_.slot_stride + y * target_.strides[plane];
  }

  // Neighbouring threads take the pieces of a segment, and each the same piece of every segment.
  template <class Piece, int Threads>
  __device__ void copy_pieces(const Rect& area, int pitch) const {
    constexpr unsigned kBytes = sizeof(Piece);
    constexpr int kInFlight = kBytes < sizeof(uint4) ? 4 : 1;
    const int log2_segment = __ffs(layout_.segment_bytes) - 1;
    const unsigned byte = threadIdx.x * kBytes & (layout_.segment_bytes - 1);
    const unsigned first_row = threadIdx.x * kBytes >> log2_segment;
    const unsigned row_step = Threads * kBytes >> log2_segment;
    const int64_t start = blockIdx.z * target_.slot_stride + (area.x * layout_.pixel_bytes + byte);
    const int bytes_left = area.width * layout_.pixel_bytes - byte;

    if (first_row >= area.height) return;
    const uint8_t* first = memory_ + first_row * pitch + byte;
#pragma unroll
    for (const CanvasLayout::Destination& destination : layout_.destinations) {
      if (destination.skipped >= bytes_left) return;
      uint8_t* to = destination.top + start + (area.y + first_row) * destination.stride;
      const uint8_t* from = first;
#pragma unroll 1
      for (unsigned row = first_row; row < area.height; row += kInFlight * row_step) {
        const auto is_inside = [&](int i) { return i == 0 || row + i * row_step < area.height; };
        Piece pieces[kInFlight];
#pragma unroll
        for (int i = 0; i < kInFlight; ++i, from += row_step * pitch) {
          if (is_inside(i)) pieces[i] = *reinterpret_cast<const Piece*>(from);
        }
#pragma unroll
        for (int i = 0; i < kInFlight; ++i, to += row_step * destination.stride) {
          if (is_inside(i)) *reinterpret_cast<Piece*>(to) = pieces[i];
        }
      }
      first += layout_.segment_bytes;
    }
  }

  // A thread takes the 2x2 pixels of one chroma sample.
  template <int Width, int Threads>
  __device__ void write_yuv420(const Rect& area, int pitch) const {
    const int x = threadIdx.x * 2 % Width;
    if (x >= area.width) return;
#pragma unroll 1
    for (int y = threadIdx.x * 2 / Width * 2; y < area.height; y += 4 * Threads / Width) {
      Triple colors[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int column = x + i % 2;
        const int row = y + i / 2;
        const float* items = reinterpret_cast<const float*>(memory_ + row * pitch) + column;
        colors[i] = {items[0], items[Width], items[2 * Width]};
        if (column < area.width && row < area.height) {
          row_of(0, area.y + row)[area.x + column] =
              to_item<uint8_t>(convert(target_.to_yuv, 0, colors[i]));
        }
      }
      const Triple color =
          chroma_color(target_, colors[0], colors[1], colors[2], colors[3], area.x + x, area.y + y);
      for (int c = 1; c < 3; ++c) {
        row_of(c, (area.y + y) / 2)[(area.x + x) / 2 * target_.chroma_step] =
            to_item<uint8_t>(convert(target_.to_yuv, c, color));
      }
    }
  }

  uint8_t* memory_;
  const CanvasLayout& layout_;
  const Target& target_;
  bool maps_tones_;
};

}  // namespace cudatensor::resizing
