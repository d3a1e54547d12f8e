#include "kernels/linalg/transpose.hpp"

#include <algorithm>
#include <utility>

#include "kernels/linalg/linalg.hpp"
#include "kernels/linalg/views.hpp"

namespace cudatensor {
namespace {

// In tiles, so that both sides use whole cache lines.
template <class Bits>
void transpose_on_cpu(const Tensor<const Bits, 3>& from, const Tensor<Bits, 3>& to) {
  constexpr int64_t kSide = 32;
  constexpr int64_t kMinParallelItems = 32'768;
  const int64_t rows = from.size(1);
  const int64_t columns = from.size(2);
#pragma omp parallel for collapse(3) if (from.count() >= kMinParallelItems)
  for (int64_t matrix = 0; matrix < from.size(0); ++matrix) {
    for (int64_t top = 0; top < rows; top += kSide) {
      for (int64_t left = 0; left < columns; left += kSide) {
        const Tensor<const Bits, 2> in = from[matrix];
        const Tensor<Bits, 2> out = to[matrix];
        for (int64_t x = left; x < std::min(left + kSide, columns); ++x) {
          for (int64_t y = top; y < std::min(top + kSide, rows); ++y) out[x][y] = in[y][x];
        }
      }
    }
  }
}

}  // namespace

void transpose(const AnyConstTensor& from, const AnyTensor& to, const Stream& stream) {
  const int rank = from.rank();
  require(rank == 2 || rank == 3, "transpose: ", from.shape(), " is no matrix or batch of them");
  Shape swapped = from.shape();
  std::swap(swapped[rank - 2], swapped[rank - 1]);
  require(to.dtype() == from.dtype() && to.shape() == swapped, "transpose: the result must be ",
          from.dtype(), swapped, ", and is ", to.dtype(), to.shape());
  if (from.count() == 0) return;
  require(from.data() != to.data(), "transpose: the result cannot be the input");

  if constexpr (kWithCuda) {
    if (stream.is_cuda()) return linalg::transpose_on_cuda(from, to, stream);
  }
  linalg::visit_bits(from.dtype(), [&](auto bits) {
    using Bits = decltype(bits);
    transpose_on_cpu(linalg::padded_as<const Bits, 3>(from), linalg::padded_as<Bits, 3>(to));
  });
}

}  // namespace cudatensor
