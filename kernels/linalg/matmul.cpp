// Checks a matrix product, and brings its views into a form that the backend takes.
#include <optional>

#include "kernels/linalg/linalg.hpp"
#include "kernels/linalg/product.hpp"
#include "kernels/linalg/views.hpp"
#include "tensor/expression.hpp"

namespace cudatensor {
namespace linalg {
namespace {

bool is_half(DType dtype) { return is_float(dtype) && size_of(dtype) == 2; }

void check(const AnyConstTensor& a, const AnyConstTensor& b, const AnyTensor& result) {
  require(
      is_float(a.dtype()) && b.dtype() == a.dtype() &&
          (result.dtype() == a.dtype() || (is_half(a.dtype()) && result.dtype() == DType::float32)),
      "matmul: ", a.dtype(), " times ", b.dtype(), " cannot give ", result.dtype(),
      "; use one float type, or float32 for the result of a 16-bit one");
  const auto fits = [&](const AnyConstTensor& view) {
    return view.rank() == 2 ||
           (view.rank() == 3 && result.rank() == 3 && view.size(0) == result.size(0));
  };
  const auto rows = [](const AnyConstTensor& view) { return view.size(view.rank() - 2); };
  const auto columns = [](const AnyConstTensor& view) { return view.size(view.rank() - 1); };
  require(fits(a) && fits(b) && fits(result) && columns(a) == rows(b) && rows(result) == rows(a) &&
              columns(result) == columns(b),
          "matmul: ", a.shape(), " times ", b.shape(), " cannot give ", result.shape());
  require(result.count() == 0 || a.count() == 0 ||
              (result.data() != a.data() && result.data() != b.data()),
          "matmul: the result cannot be an operand");
}

std::optional<Matrix> as_matrix(const AnyConstTensor& view) {
  const auto all = padded_as<const std::byte, 3>(view);
  if (all.stride(0) < 0) return std::nullopt;
  for (const int along : {2, 1}) {
    const int lines = 3 - along;
    const int64_t line_step = all.size(lines) == 1 ? all.size(along) : all.stride(lines);
    if ((all.size(along) == 1 || all.stride(along) == 1) && line_step >= all.size(along)) {
      // Only the result, whose view is not const, is written.
      return Matrix{const_cast<void*>(view.data()), view.dtype(), along == 2, line_step,
                    all.stride(0)};
    }
  }
  return std::nullopt;
}

// Types differ only on the CPU, between a 16-bit float and float32.
void move_items(const AnyConstTensor& from, const AnyTensor& to, const Stream& stream) {
  if (from.dtype() == to.dtype()) return copy(from, to, stream);
  const auto convert_with = [&](auto half) {
    using Half = decltype(half);
    if (is_half(to.dtype())) {
      assign(padded_as<Half, 3>(to), padded_as<const float, 3>(from), stream);
    } else {
      assign(padded_as<float, 3>(to), padded_as<const Half, 3>(from), stream);
    }
  };
  const bool is_brain = from.dtype() == DType::bfloat16 || to.dtype() == DType::bfloat16;
  is_brain ? convert_with(BFloat16{}) : convert_with(Float16{});
}

// A view as the backend takes it: itself, or else a dense stand-in in scratch memory.
struct Operand {
  Operand(const AnyConstTensor& view, const Stream& stream) {
    const DType dtype = is_half(view.dtype()) && !stream.is_cuda() ? DType::float32 : view.dtype();
    if (dtype == view.dtype()) matrix = as_matrix(view);
    if (matrix) return;
    scratch = stream.scratch(view.count() * size_of(dtype));
    stand_in = {scratch.data(), dtype, view.shape()};
    matrix = as_matrix(stand_in);
  }

  std::optional<Matrix> matrix;
  Allocation scratch;
  AnyTensor stand_in;
};

void multiply(Product product, const Stream& stream) {
  if (!product.c.is_row_major) {
    const auto& [batch, m, n, k, a, b, c] = product;
    product = Product{batch, n, m, k, b.transposed(), a.transposed(), c.transposed()};
  }
  if constexpr (kWithCuda) {
    if (stream.is_cuda()) return multiply_on_cuda(product, stream);
  }
  multiply_on_cpu(product);
}

}  // namespace
}  // namespace linalg

void matmul(const AnyConstTensor& a, const AnyConstTensor& b, const AnyTensor& result,
            const Stream& stream) {
  using namespace linalg;
  check(a, b, result);
  if (result.count() == 0) return;
  const int64_t k = a.size(a.rank() - 1);
  if (k == 0) {
    const Allocation zero = stream.scratch(size_of(result.dtype()));
    zero_bytes(zero.data(), zero.size(), stream);
    const Shape no_strides = Shape{0, 0, 0}.axes(0, result.rank());
    return copy({zero.data(), result.dtype(), result.shape(), no_strides}, result, stream);
  }

  const Operand left(a, stream);
  const Operand right(b, stream);
  const Operand out(result, stream);
  if (left.scratch) move_items(a, left.stand_in, stream);
  if (right.scratch) move_items(b, right.stand_in, stream);
  const Extents<3> sizes = padded_as<std::byte, 3>(result).sizes();
  multiply({sizes[0], sizes[1], sizes[2], k, *left.matrix, *right.matrix, *out.matrix}, stream);
  if (out.scratch) move_items(out.stand_in, result, stream);
}

}  // namespace cudatensor
