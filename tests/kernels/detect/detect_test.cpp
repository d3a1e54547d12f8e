// detect() against a naive reference. Coordinates are multiples of 1/2 and scores of 1/256, so that
// every float type holds them, ties are common, and the results must be equal to the last bit.
#include "kernels/detect/detect.hpp"

#include <cmath>
#include <numeric>

#include "tests/support/backend.hpp"
#include "tests/support/property.hpp"

namespace cudatensor::test {
namespace {

struct Found {
  std::array<double, 4> box;
  double score;
  int class_id;

  friend bool operator==(const Found&, const Found&) = default;
  friend std::ostream& operator<<(std::ostream& out, const Found& found) {
    return out << testing::PrintToString(found.box) << ' ' << found.score << ' ' << found.class_id;
  }
};
using Lists = std::vector<std::vector<Found>>;

/// Rows of a centre, a size, an objectness and the classes' scores.
struct Scene {
  int frames = 1;
  int anchors = 0;
  int classes = 1;
  std::vector<float> items;
  DType dtype = DType::float32;
  bool is_planar = false;
  bool has_objectness = false;
  int capacity = 300;
  DetectOptions options{.iou = 0.5F};
  std::vector<int32_t> wanted;

  int width() const { return 5 + classes; }
  const float* row(int frame, int anchor) const {
    return &items[(static_cast<size_t>(frame) * anchors + anchor) * width()];
  }

  void scatter(std::mt19937_64 engine, int field, int largest, double oddities) {
    const auto up_to = [&](int most) { return static_cast<float>(engine() % (most + 1)); };
    items.resize(static_cast<size_t>(frames) * anchors * width());
    for (size_t i = 0; i < items.size(); ++i) {
      const size_t column = i % width();
      items[i] = column < 2 ? up_to(field) : column < 4 ? up_to(largest) : up_to(256) / 256;
      if (std::bernoulli_distribution(oddities)(engine))
        items[i] = std::array{NAN, INFINITY, -INFINITY}[engine() % 3];
    }
  }
};

double overlap(const std::array<double, 4>& a, const std::array<double, 4>& b) {
  const double shared = std::max(0.0, std::min(a[2], b[2]) - std::max(a[0], b[0])) *
                        std::max(0.0, std::min(a[3], b[3]) - std::max(a[1], b[1]));
  return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared);
}

std::vector<Found> naive(const Scene& scene, int frame) {
  std::vector<Found> all;
  for (int anchor = 0; anchor < scene.anchors; ++anchor) {
    const float* row = scene.row(frame, anchor);
    if (std::any_of(row + 5, row + scene.width(), [](float x) { return std::isnan(x); })) continue;
    const float* best = std::max_element(row + 5, row + scene.width());
    const Found own{{row[0] - row[2] / 2.0, row[1] - row[3] / 2.0, row[0] + row[2] / 2.0,
                     row[1] + row[3] / 2.0},
                    *best * (scene.has_objectness ? row[4] : 1.0),
                    static_cast<int>(best - row - 5)};
    const bool is_wanted =
        scene.wanted.empty() || std::ranges::count(scene.wanted, own.class_id) > 0;
    if (is_wanted && own.score > scene.options.min_score &&
        std::isfinite(std::accumulate(own.box.begin(), own.box.end(), own.score)))
      all.push_back(own);
  }
  std::ranges::stable_sort(all, std::greater(), &Found::score);
  all.resize(std::min<size_t>(all.size(), 30'000));
  std::vector<Found> kept;
  for (const Found& next : all) {
    const auto hides = [&](const Found& better) {
      return (scene.options.agnostic || better.class_id == next.class_id) &&
             static_cast<float>(overlap(better.box, next.box)) > *scene.options.iou;
    };
    if (std::ssize(kept) < scene.capacity &&
        (!scene.options.iou || std::ranges::none_of(kept, hides)))
      kept.push_back(next);
  }
  return kept;
}

class Detect : public BackendTest {
 protected:
  Lists run(const Head& head, int capacity, const DetectOptions& options,
            std::vector<BoxMapping> mappings = {}) const {
    const int64_t frames = head.scores.size(0);
    mappings.resize(frames);
    const auto dirty = [&]<class T, int N>(T item, const int64_t(&sizes)[N]) {
      return to_device(std::vector<T>(Shape(sizes, sizes + N).count(), item), sizes);
    };
    auto count = dirty(-1, {frames});
    auto boxes = dirty(NAN, {frames, capacity, 4});
    auto scores = dirty(NAN, {frames, capacity});
    auto classes = dirty(-1, {frames, capacity});
    detect(head, mappings, {count.view(), boxes.view(), scores.view(), classes.view()}, options,
           stream());

    const auto [counts, edges, values, ids] =
        std::tuple(to_host(count), to_host(boxes), to_host(scores), to_host(classes));
    Lists lists(frames);
    for (int64_t row = 0; row < frames * capacity; ++row) {
      const float* box = &edges[4 * row];
      const Found own{{box[0], box[1], box[2], box[3]}, values[row], ids[row]};
      if (row % capacity < counts[row / capacity]) {
        lists[row / capacity].push_back(own);
      } else if (own != Found{}) {
        ADD_FAILURE() << "the padding is " << own;
        break;
      }
    }
    return lists;
  }

  Lists run(const Scene& scene) const {
    const Shape shape{scene.frames, scene.anchors, scene.width()};
    const Allocation memory(shape.count() * size_of(scene.dtype), stream());
    const AnyTensor rows =
        scene.is_planar ? AnyTensor(memory.data(), scene.dtype, {shape[0], shape[2], shape[1]})
                              .permute({0, 2, 1})
                        : AnyTensor(memory.data(), scene.dtype, shape);
    visit_dtype(scene.dtype, [&](auto item) {
      if constexpr (is_float(dtype_of<decltype(item)>())) {
        const std::vector<decltype(item)> typed(scene.items.begin(), scene.items.end());
        copy({typed.data(), scene.dtype, shape}, rows, stream());
        stream().synchronize();
      }
    });
    Head head{.boxes = rows.slice(2, 0, 4),
              .scores = rows.slice(2, 5, scene.width()),
              .coding = BoxCoding::center};
    if (scene.has_objectness) {
      head.objectness.emplace(rows.slice(2, 4, 5).data(), scene.dtype, shape.axes(0, 2),
                              rows.strides().axes(0, 2));
    }
    DetectOptions options = scene.options;
    const auto wanted = to_device(scene.wanted, {std::ssize(scene.wanted)});
    if (!scene.wanted.empty()) options.classes = wanted.view();
    return run(head, scene.capacity, options);
  }

  static Lists expected(const Scene& scene) {
    Lists lists(scene.frames);
    for (int frame = 0; frame < scene.frames; ++frame) lists[frame] = naive(scene, frame);
    return lists;
  }
};
TEST_ON_BOTH_BACKENDS(Detect);

TEST_P(Detect, EqualsTheNaiveReference) {
  check_property([&] {
    Scene scene{
        .frames = draw(1, 3),
        .anchors = draw_from({0, 1, 31, 33, 300, 1025, 2049, 3549}),
        .classes = draw_from({1, 2, 3, 9, 20}),
        .dtype = draw_from({DType::float32, DType::float16, DType::bfloat16, DType::float64}),
        .is_planar = draw_flag(),
        .has_objectness = draw_flag(),
        .capacity = draw_from({1, 5, 300, 1100}),
        .options = {draw_from({-1.0F, 0.25F, 0.9F, 1.0F}),
                    draw_from<std::optional<float>>({std::nullopt, 0, 0.25F, 0.45F, 0.7F, 1}),
                    draw_flag()}};
    if (draw(0, 3) == 0) scene.wanted = {0, 2, 7};
    scene.scatter(draw_engine(), draw_from({8, 60, 250}), 40, draw_from({0.0, 0.01}));
    RC_ASSERT(run(scene) == expected(scene));
  });
}

TEST_P(Detect, LargeBatchesOfEitherLayout) {
  for (const bool is_planar : {true, false}) {
    Scene scene{.frames = 50, .anchors = 3549, .classes = 83, .is_planar = is_planar};
    scene.has_objectness = true;
    scene.options.min_score = 0.9F;
    scene.scatter(std::mt19937_64(1), 100, 60, 0.0001);
    EXPECT_EQ(run(scene), expected(scene));
  }
}

// Boxes crowd so that few are kept, and a lone one is the last candidate that counts, or the first
// that does not.
TEST_P(Detect, OnlyTheBest30000AreLookedAt) {
  for (const int better : {29'999, 30'000}) {
    Scene scene{.anchors = 40'000};
    scene.scatter(std::mt19937_64(better), 2, 0, 0);
    for (int anchor = 0; anchor < scene.anchors; ++anchor) {
      float* row = &scene.items[static_cast<size_t>(anchor) * scene.width()];
      row[0] += anchor == better ? 200 : 0;
      row[2] = row[3] = 20;
      row[5] = anchor < better ? 0.5F + row[5] / 2 : 0.5F;
    }
    const Lists found = run(scene);
    EXPECT_EQ(found, expected(scene));
    EXPECT_EQ(found[0].back().box[0] > 100, better < 30'000);
  }
}

TEST_P(Detect, LargeCrowdsOfTiesAndOfDistinctScores) {
  for (const bool are_tied : {true, false}) {
    Scene scene{.frames = 2, .anchors = 45'000, .classes = 2, .capacity = 5000};
    scene.options = {-1, 0.25F};
    scene.scatter(std::mt19937_64(3), 250, 40, 0.001);
    for (size_t i = 5; i < scene.items.size(); i += scene.width())
      scene.items[i] = are_tied ? 1 : static_cast<float>(i * 7919 % 100'003) / 100'003;
    EXPECT_EQ(run(scene), expected(scene));
  }
}

TEST_P(Detect, ClassesThatShareTheirLowBitsStayApart) {
  const auto boxes = to_device<float>({0, 0, 4, 4, 0, 0, 4, 4, 0, 0, 4, 4}, {1, 3, 4});
  const auto scores = to_device<float>({1, 0.75F, 0.5F}, {1, 3, 1});
  const auto classes = to_device<int64_t>({1, 1025, 1025}, {1, 3});
  EXPECT_EQ(run({.boxes = boxes.view(), .scores = scores.view(), .classes = classes.view()}, 3,
                {.iou = 0.5F}),
            (Lists{{{{0, 0, 4, 4}, 1, 1}, {{0, 0, 4, 4}, 0.75, 1025}}}));
}

TEST_P(Detect, AnOverlapOfExactlyTheLimitStays) {
  Scene scene{.anchors = 2, .items = {5, 5, 10, 10, 0, 1, 5, 3.5F, 10, 7, 0, 0.5F}};
  scene.options.iou = 0.7F;
  EXPECT_EQ(run(scene)[0].size(), 2);
  scene.options.iou = 0.69F;
  EXPECT_EQ(run(scene)[0].size(), 1);
}

TEST_P(Detect, BoxesAreMappedAndClippedAfterSuppression) {
  // Clipped first, the two would be the same box.
  const auto boxes = to_device<float>({-90, 2, 4, 6, -1, 2, 4, 6}, {1, 2, 4});
  const auto scores = to_device<float>({1, 0.5F}, {1, 2, 1});
  const BoxMapping turned{{0, -2, 20, 2, 0, 0}, {15, 100}};
  EXPECT_EQ(run({boxes.view(), scores.view()}, 2, {.iou = 0.5F}, {turned}),
            (Lists{{{{8, 0, 15, 8}, 1, 0}, {{8, 0, 15, 8}, 0.5, 0}}}));
}

TEST_P(Detect, AGridsCellsGoRowByRowFromTheFinest) {
  const Size image{64, 32};
  ASSERT_EQ(count_cells(image), 32 + 8 + 2);
  std::vector<float> levels(42);
  levels[9] = 1;
  levels[32 + 6] = 0.75F;
  levels[41] = 0.5F;
  const auto boxes = to_device(std::vector<float>(42 * 4), {1, 42, 4});
  const auto scores = to_device(levels, {1, 42, 1});
  EXPECT_EQ(
      run({.boxes = boxes.view(),
           .scores = scores.view(),
           .coding = BoxCoding::grid,
           .image = image},
          5, {}),
      (Lists{{{{4, 4, 12, 12}, 1, 0}, {{24, 8, 40, 24}, 0.75, 0}, {{16, -16, 48, 16}, 0.5, 0}}}));
}

TEST_P(Detect, LogitsBecomeProbabilities) {
  const auto boxes = to_device<float>({0, 0, 1, 1, 0, 0, 2, 2, 0, 0, 3, 3}, {1, 3, 4});
  const auto logits = to_device<float>({0, 0, -200, -200, 0, 200, NAN, 0, -200}, {1, 3, 3});
  Head head{.boxes = boxes.view(), .scores = logits.view(), .scoring = Scoring::softmax};
  EXPECT_EQ(run(head, 9, {}), (Lists{{{{0, 0, 1, 1}, 0.5, 0}}}));
  head.scoring = Scoring::all_pairs;
  EXPECT_EQ(run(head, 4, {}), (Lists{{{{0, 0, 2, 2}, 1, 2},
                                      {{0, 0, 1, 1}, 0.5, 0},
                                      {{0, 0, 1, 1}, 0.5, 1},
                                      {{0, 0, 2, 2}, 0.5, 1}}}));
}

TEST_P(Detect, ShapesThatDisagreeAreRefused) {
  const auto boxes = to_device(std::vector<float>(8), {1, 2, 4});
  const auto scores = to_device(std::vector<float>(3), {1, 3, 1});
  EXPECT_THAT(
      [&] {
        run({boxes.view(), scores.view()}, 1, {});
      },
      FailsWith("the boxes are [1,2,4], and must be [1,3,4]"));
}

}  // namespace
}  // namespace cudatensor::test
