// Softmax in two launches. A warp sums each part of a row; then a warp joins a row's sums and
// writes each part of its outputs.
#include "kernels/sort/launch.cuh"
#include "kernels/sort/softmax.hpp"
#include "kernels/warp.cuh"
#include "tensor/allocation.hpp"

namespace cudatensor::sorting {
namespace {

constexpr uint32_t kWarps = 4;
constexpr uint32_t kMinPartSize = 256;
constexpr uint32_t kMaxParts = 1024;

// How the first `length` places of each row are shared among warps.
struct Parts {
  Parts(uint32_t items, uint32_t part_size)
      : length(items), size(part_size), per_row(divide_up(items, part_size)) {}

  Grid grid(uint64_t rows) const {
    return {divide_up<uint64_t>(rows * per_row, kWarps), kWarps * kWarpSize};
  }

  __device__ uint64_t row() const { return warp_id() / per_row; }
  __device__ uint32_t begin() const { return warp_id() % per_row * size; }
  __device__ uint32_t end() const { return min(begin() + size, length); }

  uint32_t length;
  uint32_t size;
  uint32_t per_row;
};

__device__ ExpSum join(const ExpSum& a, const ExpSum& b) {
  const double peak = fmax(a.peak, b.peak);
  return {peak, a.sum * exp(a.peak - peak) + b.sum * exp(b.peak - peak)};
}

__device__ ExpSum warp_join(const ExpSum& own) {
  const double peak = warp_reduce(own.peak, [](double a, double b) { return fmax(a, b); });
  const double scaled = own.sum * exp(own.peak - peak);
  return {peak, warp_reduce(scaled, [](double a, double b) { return a + b; })};
}

template <class T>
__global__ void sum_parts(const Plan plan, const Parts parts, ExpSum* const sums) {
  if (parts.row() >= plan.layout.rows) return;
  const SoftmaxRow<T> row(plan, plan.layout.locate(parts.row()));
  const ExpSum part = warp_join(row.sum(parts.begin() + lane_id(), parts.end(), kWarpSize));
  if (lane_id() == 0) sums[warp_id()] = part;
}

template <class T>
__global__ void write_parts(const Plan plan, const Parts parts, const ExpSum* const sums,
                            const uint32_t sums_per_row) {
  if (parts.row() >= plan.layout.rows) return;
  ExpSum own;
#pragma unroll 1
  for (uint32_t i = lane_id(); i < sums_per_row; i += kWarpSize) {
    own = join(own, sums[parts.row() * sums_per_row + i]);
  }
  const ExpSum whole = warp_join(own);
  const SoftmaxRow<T> row(plan, plan.layout.locate(parts.row()));
#pragma unroll 1
  for (uint32_t place = parts.begin() + lane_id(); place < parts.end(); place += kWarpSize) {
    row.write(place, whole);
  }
}

}  // namespace

void write_softmax(const Plan& plan, const Stream& stream) {
  const Layout& layout = plan.layout;
  const uint32_t part_size = std::max(kMinPartSize, divide_up(layout.length, kMaxParts));
  const Parts inputs(layout.length, part_size);
  const Parts outputs(layout.k, part_size);
  const Allocation scratch = stream.scratch(sizeof(ExpSum) * layout.rows * inputs.per_row);
  auto* const sums = static_cast<ExpSum*>(scratch.data());
  visit_dtype(plan.dtype, [&](auto item) {
    using T = decltype(item);
    launch(sum_parts<T>, inputs.grid(layout.rows), stream, plan, inputs, sums);
    launch(write_parts<T>, outputs.grid(layout.rows), stream, plan, outputs, sums, inputs.per_row);
  });
}

}  // namespace cudatensor::sorting
