#include "kernels/linalg/gallery.hpp"

#include <cmath>

#include "tests/support/backend.hpp"
#include "tests/support/scattered.hpp"

namespace cudatensor::test {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::IsNan;

template <class T>
AnyConstTensor rows_of(const std::vector<T>& items, int64_t width) {
  return {items.data(), dtype_of<T>(), {static_cast<int64_t>(items.size()) / width, width}};
}

class Search : public BackendTest {
 protected:
  std::vector<float> score(const Gallery& gallery, const std::vector<float>& query,
                           Metric metric) const {
    DeviceTensor<float, 2> scores({1, gallery.size()}, stream());
    gallery.score(to_device(query, {1, gallery.width()}).view(), metric, scores.view());
    return to_host(scores);
  }
};
TEST_ON_BOTH_BACKENDS(Search);

TEST_P(Search, AgreesWithFloat64) {
  check_property([&] {
    const int64_t width = draw(1, 70);
    const DType dtype = draw_from({DType::float16, DType::float32, DType::float64});
    Gallery gallery(width, dtype, stream());
    std::vector<double> rows;
    for (int part = draw(0, 3); part > 0; --part) {
      Scattered more(dtype, {draw_size(30), width}, stream(), -999, 999, 0.003);
      gallery.append(more.host_view());
      for (const double item : more.items()) rows.push_back(item);
    }
    const DType query_type = draw_dtype();
    const int64_t count = draw_size(5);
    const Scattered queries(query_type, {count, width}, stream(), is_float(query_type) ? -99 : 0,
                            99, is_float(query_type) ? 0.07 : 1);
    const Scattered scores(DType::float32, {count, gallery.size()}, stream());
    const Metric metric = draw_from({Metric::cosine, Metric::dot, Metric::l2});
    gallery.score(queries.view(), metric, scores.view());

    const bool rounds_queries = dtype == DType::float16 && stream().is_cuda();
    const double error = (rounds_queries ? 0x1p-11 : 0) + (width + 4) * 0x1p-23;
    const std::vector<double> asked = queries.items();
    const std::vector<double> found = scores.items();
    for (size_t at = 0; at < found.size(); ++at) {
      const double* const q = &asked[at / gallery.size() * width];
      const double* const g = &rows[at % gallery.size() * width];
      const double qq = std::inner_product(q, q + width, q, 0.0);
      const double gg = std::inner_product(g, g + width, g, 0.0);
      const double qg = std::inner_product(q, q + width, g, 0.0);
      const double norms = std::sqrt(qq * gg);
      if (metric == Metric::dot) RC_ASSERT(std::abs(found[at] - qg) <= error * norms);
      if (metric == Metric::l2)
        RC_ASSERT(std::abs(found[at] + qq + gg - 2 * qg) <= error * (qq + gg));
      if (metric == Metric::cosine)
        RC_ASSERT(std::abs(found[at] - (norms > 0 ? qg / norms : 0)) <= error);
    }
  });
}

TEST_P(Search, AZeroVectorHasACosineOfZero) {
  Gallery gallery(2, DType::float32, stream());
  gallery.append(rows_of<float>({0, 0, 0, 2, 0, -4}, 2));
  EXPECT_THAT(score(gallery, {0, 0}, Metric::cosine), ElementsAre(0, 0, 0));
  EXPECT_THAT(score(gallery, {0, 8}, Metric::cosine), ElementsAre(0, 1, -1));
  EXPECT_THAT(score(gallery, {0, 2}, Metric::l2), ElementsAre(-4, 0, -36));
}

TEST_P(Search, QueriesBeyondFloat16AreScored) {
  Gallery gallery(2, DType::float16, stream());
  gallery.append(rows_of<float>({3, 4}, 2));
  for (const float unit : {0x1p-70F, 0x1p40F}) {
    EXPECT_THAT(score(gallery, {4 * unit, 3 * unit}, Metric::cosine),
                ElementsAre(FloatNear(0.96F, 1e-6F)));
    EXPECT_THAT(score(gallery, {4 * unit, 3 * unit}, Metric::dot), ElementsAre(24 * unit));
  }
}

TEST_P(Search, NanInAQueryShows) {
  Gallery gallery(2, DType::float32, stream());
  gallery.append(rows_of<float>({3, 4}, 2));
  for (const Metric metric : {Metric::cosine, Metric::dot, Metric::l2}) {
    EXPECT_THAT(score(gallery, {NAN, 1}, metric), ElementsAre(IsNan()));
  }
}

TEST_P(Search, ARefusedAppendAddsNothing) {
  Gallery gallery(2, DType::float64, stream());
  gallery.append(rows_of<double>({1, 2}, 2));
  EXPECT_THAT(([&] {
                gallery.append(rows_of<double>({1, 2, 1e300, 4}, 2));
              }),
              FailsWith("row 1 has an item that is not a finite float32"));
  EXPECT_THAT(([&] { gallery.append(rows_of<float>({1, 2, 3}, 3)); }), FailsWith("rows of 2"));
  EXPECT_THAT(score(gallery, {1, 1}, Metric::dot), ElementsAre(3));
}

}  // namespace
}  // namespace cudatensor::test
