// Every metric is one matrix product, and a pass that brings in the two vectors' norms.
#include <cmath>

#include "kernels/linalg/gallery.hpp"
#include "kernels/linalg/linalg.hpp"
#include "kernels/reduce/statistics.hpp"
#include "tensor/expression.hpp"

namespace cudatensor {
namespace {

// A power of two that brings a query's norm near 256, where no item overflows float16 and only
// negligible ones underflow it.
CUDATENSOR_HD double scale_for(double squared_norm) {
  int exponent = 0;
  if (squared_norm < HUGE_VAL) frexp(sqrt(squared_norm), &exponent);
  return ldexp(1.0, 8 - exponent);
}

struct Scale {
  CUDATENSOR_HD double operator()(double item, double squared_norm) const {
    return item * scale_for(squared_norm);
  }
};

// What a scaled query contributes to each of its scores.
struct QueryTerms {
  float factor;
  float squared_norm;
};

struct MakeTerms {
  Metric metric;

  CUDATENSOR_HD QueryTerms operator()(double squared_norm) const {
    const double divisor = metric == Metric::cosine ? sqrt(squared_norm) : 1;
    return {divisor == 0 ? 0 : static_cast<float>(1 / (divisor * scale_for(squared_norm))),
            static_cast<float>(squared_norm)};
  }
};

// Rounding may not take a score out of its range. The comparisons let NaN through.
struct Finish {
  Metric metric;

  CUDATENSOR_HD float operator()(float scaled, QueryTerms query, float row_term) const {
    const float product = scaled * query.factor;
    const float cosine = product * row_term;
    const float closeness = 2 * product - query.squared_norm - row_term;
    if (metric == Metric::cosine) return cosine > 1 ? 1 : cosine < -1 ? -1 : cosine;
    if (metric == Metric::l2) return closeness > 0 ? 0 : closeness;
    return product;
  }
};

template <class T>
DeviceTensor<T, 1> scratch_of(int64_t count, const Stream& stream) {
  return {{count}, stream.scratch(count * sizeof(T))};
}

DeviceTensor<double, 1> squared_norms_of(const AnyConstTensor& queries, const Stream& stream) {
  const int64_t count = queries.size(0);
  auto squares = scratch_of<double>(count, stream);
  auto others = scratch_of<double>(8 * count, stream);
  const auto unused = [&](int place, DType dtype) {
    return AnyTensor(others.data() + place * count, dtype, {count});
  };
  statistics(queries, 1,
             {unused(0, DType::int64), unused(1, DType::float64), squares.view(),
              unused(2, DType::float64), unused(3, DType::float64), unused(4, queries.dtype()),
              unused(5, queries.dtype()), unused(6, DType::int64), unused(7, DType::int64)},
             stream);
  return squares;
}

template <class T>
Tensor<const T, 2> one_for_each_row(const T* values, const Extents<2>& sizes) {
  return {values, sizes, {1, 0}};
}

template <class Item>
void scale_into(const AnyTensor& scaled, const AnyConstTensor& queries, const double* squared_norms,
                const Stream& stream) {
  const Tensor<Item, 2> to = scaled.as<Item, 2>();
  visit_dtype(queries.dtype(), [&](auto item) {
    const auto items = cast<double>(queries.as<const decltype(item), 2>());
    assign(to, map(Scale{}, items, one_for_each_row(squared_norms, to.sizes())), stream);
  });
}

}  // namespace

void Gallery::score(const AnyConstTensor& queries, Metric metric, const AnyTensor& scores) const {
  require(queries.rank() == 2 && queries.size(1) == width_, "the gallery has rows of ", width_,
          " items, and the queries are ", queries.shape());
  const Tensor<float, 2> out = scores.as<float, 2>();
  require(out.size(0) == queries.size(0) && out.size(1) <= size(), "the scores are ",
          scores.shape(), " for ", queries.size(0), " queries and ", size(), " rows");
  if (out.count() == 0) return;

  const Stream& stream = items_.stream();
  const AnyConstTensor columns(items_.data(), dtype_, {width_, out.size(1)}, {1, width_});
  if (metric == Metric::dot && queries.dtype() == dtype_) {
    return matmul(queries, columns, scores, stream);
  }

  const auto squared_norms = squared_norms_of(queries, stream);
  const Allocation memory = stream.scratch(queries.count() * size_of(dtype_));
  const AnyTensor scaled(memory.data(), dtype_, queries.shape());
  const auto scale = dtype_ == DType::float16 ? scale_into<Float16> : scale_into<float>;
  scale(scaled, queries, squared_norms.data(), stream);
  auto terms = scratch_of<QueryTerms>(out.size(0), stream);
  assign(terms, map(MakeTerms{metric}, squared_norms), stream);

  matmul(scaled, columns, scores, stream);
  const DeviceVector<float>& norms = metric == Metric::cosine ? inverse_norms_ : squared_norms_;
  const Tensor<const float, 2> row_terms(norms.data(), out.sizes(), {0, 1});
  assign(out, map(Finish{metric}, out, one_for_each_row(terms.data(), out.sizes()), row_terms),
         stream);
}

}  // namespace cudatensor
