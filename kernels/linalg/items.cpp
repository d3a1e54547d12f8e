// The operations that are one expression each, for both backends.
#include "kernels/linalg/linalg.hpp"
#include "kernels/linalg/views.hpp"
#include "tensor/expression.hpp"

namespace cudatensor {
namespace {

// Makes a view a matrix: one long row, if every operand allows that.
class Matrices {
 public:
  template <class... Views>
  Matrices(const char* operation, const AnyConstTensor& first, const Views&... others)
      : is_flat_(first.is_contiguous() && (others.is_contiguous() && ...)) {
    (require(others.dtype() == first.dtype() && others.shape() == first.shape(), operation, ": ",
             first.dtype(), first.shape(), " does not match ", others.dtype(), others.shape()),
     ...);
    require(is_flat_ || first.rank() <= 2, operation, ": a tensor of the shape ", first.shape(),
            " must be contiguous; copy it first, or use an expression");
  }

  template <class T, class Void>
  Tensor<T, 2> of(const BasicAnyTensor<Void>& view) const {
    return linalg::padded_as<T, 2>(is_flat_ ? view.reshape({view.count()}) : view);
  }

 private:
  bool is_flat_;
};

// Unsigned, since a signed sum that overflows is undefined.
template <class T, bool = std::is_integral_v<T>>
struct Wrapping {
  using Type = T;
};
template <class T>
struct Wrapping<T, true> {
  using Type = std::make_unsigned_t<T>;
};

template <class Bits>
struct Drawn {
  Pattern pattern;
  Bits value;

  CUDATENSOR_HD Bits operator()(int64_t row, int64_t column) const {
    const bool is_set = pattern == Pattern::all || row == column ||
                        (pattern == Pattern::upper_triangle && row < column);
    return is_set ? value : Bits{0};
  }
};

}  // namespace

void add(const AnyConstTensor& a, const AnyConstTensor& b, const AnyTensor& result,
         const Stream& stream) {
  const Matrices matrix("add", a, b, result);
  visit_dtype(a.dtype(), [&](auto item) {
    using T = typename Wrapping<decltype(item)>::Type;
    assign(matrix.of<T>(result), matrix.of<const T>(a) + matrix.of<const T>(b), stream);
  });
}

void sum(const AnyConstTensor& a, double* result, const Stream& stream) {
  const Matrices matrix("sum", a);
  visit_dtype(a.dtype(), [&](auto item) {
    reduce_all(matrix.of<const decltype(item)>(a), 0.0, lazy::Add{}, result, stream);
  });
}

void dot(const AnyConstTensor& a, const AnyConstTensor& b, double* result, const Stream& stream) {
  const Matrices matrix("dot", a, b);
  visit_dtype(a.dtype(), [&](auto item) {
    using T = const decltype(item);
    const auto products = cast<double>(matrix.of<T>(a)) * cast<double>(matrix.of<T>(b));
    reduce_all(products, 0.0, lazy::Add{}, result, stream);
  });
}

double sum(const AnyConstTensor& a, const Stream& stream) {
  return fetch_result<double>([&](double* result) { sum(a, result, stream); }, stream);
}

double dot(const AnyConstTensor& a, const AnyConstTensor& b, const Stream& stream) {
  return fetch_result<double>([&](double* result) { dot(a, b, result, stream); }, stream);
}

void fill(const AnyTensor& view, Pattern pattern, const void* value, const Stream& stream) {
  const bool is_plain = pattern == Pattern::all;
  require(is_plain || view.rank() == 2, "fill: a pattern needs a matrix, not ", view.shape());
  linalg::visit_bits(view.dtype(), [&](auto bits) {
    using Bits = decltype(bits);
    memcpy(&bits, value, sizeof(Bits));
    const auto matrix =
        is_plain ? Matrices("fill", view).of<Bits>(view) : linalg::padded_as<Bits, 2>(view);
    assign(matrix, for_index(matrix.sizes(), Drawn<Bits>{pattern, bits}), stream);
  });
}

}  // namespace cudatensor
