// A block reads a tile along its rows and writes it along its columns, through shared memory.
#include "kernels/linalg/transpose.hpp"
#include "kernels/linalg/views.hpp"
#include "tensor/cuda_check.cuh"

namespace cudatensor::linalg {
namespace {

constexpr int kSide = 64;
constexpr int kRowsAtOnce = 8;
constexpr int kItemsPerThread = kSide / kRowsAtOnce;

template <class Bits>
__global__ void __launch_bounds__(kSide* kRowsAtOnce)
    transpose_tiles(const Tensor<const Bits, 3> from, const Tensor<Bits, 3> to,
                    const uint32_t tiles_down, const uint32_t tiles_across) {
  __shared__ Bits tile[kSide][kSide + 1];  // The spare item puts a column into different banks.
  const int64_t top = int64_t{blockIdx.x % tiles_down} * kSide;
  const int64_t left = int64_t{blockIdx.x / tiles_down % tiles_across} * kSide;
  const uint32_t matrix = blockIdx.x / tiles_down / tiles_across;
  const int rows = min(from.size(1) - top, int64_t{kSide});
  const int columns = min(from.size(2) - left, int64_t{kSide});
  const int across = threadIdx.x;

  // Beyond the edge, reading an item again is cheaper than a test between the loads.
  const auto in = from[matrix].swap_axes(0, 1)[left + min(across, columns - 1)];
#pragma unroll
  for (int i = 0; i < kItemsPerThread; ++i) {
    const int row = i * kRowsAtOnce + threadIdx.y;
    tile[row][across] = __ldg(&in[top + min(row, rows - 1)]);
  }
  __syncthreads();

  if (across >= rows) return;
  const auto out = to[matrix].swap_axes(0, 1)[top + across];
#pragma unroll
  for (int i = 0; i < kItemsPerThread; ++i) {
    const int column = i * kRowsAtOnce + threadIdx.y;
    if (column < columns) out[left + column] = tile[across][column];
  }
}

}  // namespace

void transpose_on_cuda(const AnyConstTensor& from, const AnyTensor& to, const Stream& stream) {
  const DeviceScope scope(stream.device());
  visit_bits(from.dtype(), [&](auto bits) {
    using Bits = decltype(bits);
    const auto in = padded_as<const Bits, 3>(from);
    const int64_t down = divide_up<int64_t>(in.size(1), kSide);
    const int64_t across = divide_up<int64_t>(in.size(2), kSide);
    const int64_t blocks = in.size(0) * down * across;
    require(blocks <= INT32_MAX, "transpose: ", from.shape(), " is too large for one launch");
    transpose_tiles<<<blocks, dim3(kSide, kRowsAtOnce), 0, stream.handle()>>>(
        in, padded_as<Bits, 3>(to), down, across);
    check_launch("transpose");
  });
}

}  // namespace cudatensor::linalg
