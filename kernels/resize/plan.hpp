// What the host works out for a resize, as plain data that both backends read.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/resize/resize.hpp"

namespace cudatensor::resizing {

/// One component's memory, with the format's description folded in.
struct Source {
  const uint8_t* plane;
  int stride;     ///< In bytes.
  int row_bytes;  ///< How far into a row it is safe to read.
  uint16_t offset;
  uint16_t step;
  uint16_t shift;
  uint16_t mask;
};

struct Sources {
  Source components[3];  ///< Gray is its one component three times.
  int word_bytes;
  bool big_endian;
};

/// Image pixel i lies at (slope * i + intercept) / divisor on an axis whose samples are at whole
/// numbers. All three are integers, so a position is rounded once and a tie is seen as one.
struct AxisMap {
  double slope;
  double intercept;
  double divisor;
  int first;  ///< The samples that belong to the picture.
  int last;
};

/// Along the picture's own axes, as it is stored.
struct Grid {
  AxisMap x;
  AxisMap y;
};

/// Three values out for three values in: each row holds three factors and an offset.
struct ColorMatrix {
  float rows[3][4];
};

struct ToneMap {
  Transfer transfer;  ///< `sdr` leaves the colours alone.
  bool has_wide_gamut;
  uint8_t order[3];  ///< Which of R, G and B each output channel holds.
};

struct FramePlan {
  Sources sources;
  Grid grids[2];       ///< The first component's, and the others'.
  ColorMatrix to_rgb;  ///< Its rows are in the output's order, or R, G and B for a tone map.
  Rect content;
  bool transpose;     ///< The picture's x runs along the image's y.
  bool has_triplets;  ///< Each pixel's components are three bytes side by side, in their order.
  bool is_left_out;   ///< Another launch makes its image.
  ToneMap tones;
};

struct Filter {
  Method method;
  bool antialias;
};

enum class Packing {
  planar,
  interleaved,
  filler_first,  ///< Interleaved with a fourth byte.
  filler_last,
  yuv420,
};

/// Where the images go, and how a colour becomes items.
struct Target {
  uint8_t* planes[3];  ///< Interleaved items use the first.
  int64_t strides[3];  ///< In bytes.
  int64_t slot_stride;
  Size size;
  int slots;
  DType dtype;
  Packing packing;
  int channels;  ///< 1 is gray.
  float pad[3];
  float gain[3];
  float bias[3];

  ColorMatrix to_yuv;  ///< This and the rest are for yuv420.
  int chroma_step;
  float next_column_weight;  ///< Of the second pixel of a pair in their chroma sample.
  float next_row_weight;
};

struct Plan {
  std::vector<FramePlan> frames;
  Filter filter;
  Target target;
};

Sources describe_sources(const Picture& picture);

Plan make_plan(const std::vector<Frame>& frames, const AnyTensor& images,
               const ResizeOptions& options);
Plan make_plan(const Frame& frame, const MutablePicture& video, const ResizeOptions& options);

void run_on_cpu(const Plan& plan, const Stream& stream);
void run_on_cuda(const Plan& plan, const Stream& stream);

/// Calls `function(T{})` with the type of a target's items.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class Function>
CUDATENSOR_HD void visit_item_type(DType dtype, const Function& function) {
  switch (dtype) {
    case DType::uint8: return function(uint8_t{});
    case DType::float16: return function(Float16{});
    case DType::bfloat16: return function(BFloat16{});
    default: return function(float{});
  }
}

}  // namespace cudatensor::resizing
