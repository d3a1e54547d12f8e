// Cases whose answers are known, and arguments that are refused.
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

#include "kernels/sort/sort.hpp"
#include "tests/support/backend.hpp"

namespace cudatensor::test {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;
using testing::Each;
using testing::ElementsAre;
using testing::ElementsAreArray;
using testing::FloatNear;
using testing::IsNan;

constexpr float kInfinity = INFINITY;
constexpr float kNan = NAN;
constexpr SortOptions kDescending{Order::descending};
constexpr SortOptions kSoftmax{.order = Order::descending, .softmax = true};

template <class T>
struct Sorted {
  std::vector<T> values;
  std::vector<int32_t> indices;
};

class Argsort : public BackendTest {
 protected:
  template <class T>
  Sorted<T> sort(const std::vector<T>& items, const Shape& shape, const Shape& kept,
                 const SortOptions& options) const {
    const auto input = to_device(items, {shape.count()});
    auto values = to_device(std::vector<T>(kept.count(), 77), {kept.count()});
    auto indices = to_device(std::vector<int32_t>(kept.count(), -1), {kept.count()});
    argsort(AnyConstTensor(input.view()).reshape(shape), AnyTensor(values.view()).reshape(kept),
            AnyTensor(indices.view()).reshape(kept), options, stream());
    return {to_host(values), to_host(indices)};
  }

  Sorted<float> top(int64_t k, const std::vector<float>& row, const SortOptions& options) const {
    return sort(row, {std::ssize(row)}, {k}, options);
  }

  template <class T>
  void check_onnx(const json& table) const {
    const auto shape_of = [](const json& tensor) {
      const auto sizes = tensor["shape"].get<std::vector<int64_t>>();
      return Shape(sizes.data(), sizes.data() + sizes.size());
    };
    const json& input = table["inputs"]["x"];
    const json& outputs = table["outputs"];
    const Order order =
        table["attrs"].value("largest", 1) == 1 ? Order::descending : Order::ascending;
    const Sorted<T> sorted = sort(input["data"].get<std::vector<T>>(), shape_of(input),
                                  shape_of(outputs["values"]), {order, table["attrs"]["axis"]});
    EXPECT_EQ(sorted.values, outputs["values"]["data"].get<std::vector<T>>());
    EXPECT_EQ(sorted.indices, outputs["indices"]["data"].get<std::vector<int32_t>>());
  }

  // A call on views with no memory behind them.
  auto call(const AnyTensor& input, const AnyTensor& values, const AnyTensor& indices,
            const SortOptions& options = {}) const {
    return [=, this] { argsort(input, values, indices, options, stream()); };
  }
};
TEST_ON_BOTH_BACKENDS(Argsort);

AnyTensor floats(const Shape& shape) { return {nullptr, DType::float32, shape}; }
AnyTensor ints(const Shape& shape) { return {nullptr, DType::int32, shape}; }

template <class T>
std::vector<T> join_rows(const json& rows) {
  std::vector<T> items;
  for (const json& row : rows) items.insert(items.end(), row.begin(), row.end());
  return items;
}

TEST_P(Argsort, MatchesARecordedBatch) {
  const auto path = test_data("argsort_4x40.json");
  SKIP_WITHOUT(path);
  const json batch = json::parse(std::ifstream(path));
  EXPECT_EQ(sort(join_rows<float>(batch["input"]), {4, 40}, {4, 40}, {}).indices,
            join_rows<int32_t>(batch["indices"]));
}

TEST_P(Argsort, MatchesOnnxTopK) {
  const auto path = test_data("media/onnx_tables.json");
  SKIP_WITHOUT(path);
  const json tables = json::parse(std::ifstream(path));
  int checked = 0;
  for (const auto& entry : tables.items()) {
    if (!entry.key().starts_with("test_top_k")) continue;
    SCOPED_TRACE(entry.key());
    const json& table = entry.value();
    const json& dtype = table["inputs"]["x"]["dtype"];
    if (dtype == "int64") {
      check_onnx<int64_t>(table);
    } else if (dtype == "uint64") {
      check_onnx<uint64_t>(table);
    } else {
      check_onnx<float>(table);
    }
    ++checked;
  }
  EXPECT_GT(checked, 0);
}

TEST_P(Argsort, DescendingTiesKeepTheirOrderAtEveryK) {
  const int32_t order[] = {2, 4, 3, 1, 0};
  for (int k = 1; k <= 5; ++k) {
    EXPECT_THAT(top(k, {1, 2, 5, 4, 5}, kDescending).indices, ElementsAreArray(order, k));
  }
}

TEST_P(Argsort, NansTieAndSoDoZeros) {
  const std::vector<float> row = {1, kNan, -kInfinity, -kNan, kInfinity, -0.0F, 0.0F};
  EXPECT_THAT(top(7, row, {}).indices, ElementsAre(2, 5, 6, 0, 4, 1, 3));
  EXPECT_THAT(top(7, row, kDescending).indices, ElementsAre(1, 3, 4, 0, 5, 6, 2));
  EXPECT_THAT(top(7, row, {.nan = NanPlace::last}).indices, ElementsAre(2, 5, 6, 0, 4, 1, 3));
  EXPECT_THAT(top(7, row, {.order = Order::descending, .nan = NanPlace::last}).indices,
              ElementsAre(4, 0, 5, 6, 2, 1, 3));
}

TEST_P(Argsort, ValuesKeepTheirSigns) {
  std::vector<bool> negative;
  for (const float value : top(4, {-kNan, 0.0F, kNan, -0.0F}, {}).values) {
    negative.push_back(std::signbit(value));
  }
  EXPECT_THAT(negative, ElementsAre(false, true, true, false));
}

TEST_P(Argsort, SoftmaxCoversTheWholeRow) {
  const Sorted<float> sorted = top(3, {1, 3, 2, 3, 0, -1}, kSoftmax);
  EXPECT_THAT(sorted.indices, ElementsAre(1, 3, 2));
  EXPECT_THAT(sorted.values, ElementsAre(FloatNear(0.38891, 5e-6), FloatNear(0.38891, 5e-6),
                                         FloatNear(0.14307, 5e-6)));
}

TEST_P(Argsort, SoftmaxDoesNotOverflow) {
  EXPECT_THAT(top(3, {3e38, -3e38, 3e38}, kSoftmax).values, ElementsAre(0.5, 0.5, 0));
}

TEST_P(Argsort, SoftmaxIgnoresMaskedItems) {
  std::vector<float> row(2000, -kInfinity);
  row[1500] = -1e30;
  EXPECT_THAT(top(2, row, kSoftmax).values, ElementsAre(1, 0));
}

TEST_P(Argsort, SoftmaxIsNanWhereTorchsIs) {
  for (const float other : {kNan, kInfinity, -kInfinity}) {
    EXPECT_THAT(top(2, {-kInfinity, other}, kSoftmax).values, Each(IsNan())) << other;
  }
}

TEST_P(Argsort, EmptyTensorsAreLeftAlone) {
  EXPECT_NO_THROW(call(floats({0, 5}), floats({0, 2}), ints({0, 2}))());
  EXPECT_NO_THROW(call(floats({3, 0}), floats({3, 0}), ints({3, 0}))());
  EXPECT_NO_THROW(call(floats({3, 5}), floats({3, 0}), ints({3, 0}), kSoftmax)());
}

TEST_P(Argsort, RefusesWrongTypes) {
  EXPECT_THAT(call(floats({4}), ints({4}), ints({4})),
              FailsWith("argsort: the values must be float32 like the input, and are int32"));
  EXPECT_THAT(call(ints({4}), ints({4}), ints({4}), kSoftmax),
              FailsWith("argsort: the values must be float32 with softmax"));
  EXPECT_THAT(call(floats({4}), floats({4}), floats({4})),
              FailsWith("argsort: the indices must be int32, and are float32"));
}

TEST_P(Argsort, RefusesWrongShapes) {
  EXPECT_THAT(call(floats({2, 4}), floats({2, 3}), ints({2, 4})),
              FailsWith("argsort: the values [2,3] and the indices [2,4]"));
  for (const Shape& kept : {Shape{2, 5}, Shape{1, 4}, Shape{2}, Shape{2, 4, 1}}) {
    EXPECT_THAT(call(floats({2, 4}), floats(kept), ints(kept)),
                FailsWith("must have the input's shape [2,4], or be shorter along axis 1"));
  }
}

TEST_P(Argsort, RefusesAMissingAxis) {
  for (const int axis : {2, -3}) {
    EXPECT_THAT(call(floats({2, 4}), floats({2, 4}), ints({2, 4}), {.axis = axis}),
                FailsWith(concat("argsort: the shape [2,4] has no axis ", axis)));
  }
}

TEST_P(Argsort, RefusesSizesPastTheLimit) {
  constexpr int64_t kTooMany = int64_t{1} << 31;
  EXPECT_THAT(call(floats({kTooMany}), floats({1}), ints({1})),
              FailsWith("argsort: a row of 2147483648 items is past the limit of 2147483647"));
  EXPECT_THAT(call(floats({kTooMany, 2}), floats({kTooMany, 1}), ints({kTooMany, 1})),
              FailsWith("argsort: 2147483648 rows are past the limit"));
  EXPECT_THAT(call({nullptr, DType::float32, {2}, {kTooMany}}, floats({2}), ints({2})),
              FailsWith("argsort: the stride 2147483648 of the sorted axis is past the limit"));
}

TEST_P(Argsort, RefusesRowsScatteredOverThreeAxes) {
  const Shape shape{2, 3, 4, 5};
  const AnyTensor scattered(nullptr, DType::float32, shape, {1000, 100, 10, 1});
  EXPECT_THAT(call(scattered, floats(shape), ints(shape)), FailsWith("copy the views"));
}

class ArgsortOnGpu : public BackendTest {};
TEST_ON_CUDA(ArgsortOnGpu);

TEST_P(ArgsortOnGpu, NeverWaitsForTheStream) {
  constexpr int64_t kItems = 100'000;
  const auto input = to_device(std::vector<float>(kItems), {kItems});
  DeviceTensor<float, 1> values({kItems}, stream());
  DeviceTensor<int32_t, 1> indices({kItems}, stream());
  const auto sort_in_every_way = [&] {
    for (const int64_t length : {10, 100, 1000, 100'000}) {
      for (const int64_t k : {int64_t{5}, length / 5, length}) {
        const int64_t rows = kItems / length;
        argsort(AnyConstTensor(input.view()).reshape({rows, length}),
                {values.data(), DType::float32, {rows, k}},
                {indices.data(), DType::int32, {rows, k}}, kSoftmax, stream());
      }
    }
  };
  sort_in_every_way();  // Loading a kernel may wait.
  delay(stream(), 200ms);
  const Event delayed = stream().record();
  sort_in_every_way();
  EXPECT_FALSE(delayed.is_done());
  stream().synchronize();
}

}  // namespace
}  // namespace cudatensor::test
