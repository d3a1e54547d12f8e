#include "kernels/draw/figure.hpp"
#include "kernels/warp_size.hpp"
#include "tensor/cuda_check.cuh"

namespace cudatensor::drawing {
namespace {

// A tile is a warp wide, and each warp has kRows rows of it.
constexpr int kWarps = 8;
constexpr int kRows = 4;
constexpr int kTileHeight = kWarps * kRows;
constexpr int kThreads = kWarps * kWarpSize;
// The figures that a block sifts at a time: one word of their marks for each lane of a warp.
constexpr int kRound = kWarpSize * kWarpSize;

// One block for each tile. It marks the figures that reach the tile, and paints those in order.
__global__ void __launch_bounds__(kThreads) draw_tiles(const __grid_constant__ Plan plan) {
  __shared__ unsigned marks[kWarpSize];
  const int left = blockIdx.x * kWarpSize;
  const int top = blockIdx.y * kTileHeight;
  const Bounds tile{
      static_cast<int16_t>(left), static_cast<int16_t>(top),
      static_cast<int16_t>(min(left + kWarpSize, static_cast<int>(plan.canvas.size(2)))),
      static_cast<int16_t>(min(top + kTileHeight, static_cast<int>(plan.canvas.size(1))))};
  const int x = left + threadIdx.x;
  const int y = top + threadIdx.y * kRows;
  const auto for_each_row = [&](const Bounds& bounds, const auto& use) {
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      if (bounds.holds(x, y + row)) use(row);
    }
  };

  Pixel pixels[kRows] = {};
  for_each_row(tile, [&](int row) { pixels[row] = Pixel::load(plan.canvas, x, y + row); });
  bool is_painted = false;
  for (int first = 0; first < plan.figure_count; first += kRound) {
    __syncthreads();
#pragma unroll
    for (int word = threadIdx.y, turn = 0; turn < kWarpSize / kWarps; ++turn, word += kWarps) {
      const int own = first + word * kWarpSize + threadIdx.x;
      const unsigned found =
          __ballot_sync(~0U, own < plan.figure_count && plan.figures[own].reaches(tile));
      if (threadIdx.x == 0) marks[word] = found;
    }
    __syncthreads();
    for (unsigned words = __ballot_sync(~0U, marks[threadIdx.x] != 0); words != 0;
         words &= words - 1) {
      const int word = __ffs(words) - 1;
      for (unsigned bits = marks[word]; bits != 0; bits &= bits - 1) {
        const Figure figure = plan.figures[first + word * kWarpSize + __ffs(bits) - 1];
        if (figure.bounds.top >= y + kRows || figure.bounds.bottom <= y) continue;
        for_each_row(figure.bounds, [&](int row) { paint(plan, figure, x, y + row, pixels[row]); });
        is_painted = true;
      }
    }
  }
  if (is_painted) for_each_row(tile, [&](int row) { pixels[row].store(plan.canvas, x, y + row); });
}

}  // namespace

void run_on_cuda(const Plan& plan, const Stream& stream) {
  const DeviceScope scope(stream.device());
  const dim3 tiles(divide_up<int>(plan.canvas.size(2), kWarpSize),
                   divide_up<int>(plan.canvas.size(1), kTileHeight));
  draw_tiles<<<tiles, dim3(kWarpSize, kWarps), 0, stream.handle()>>>(plan);
  check_launch("draw");
}

}  // namespace cudatensor::drawing
