// The histogram, sharpness and motion of `images` RGB images, `side` pixels square, which hold
// noise as uint8 or float32 (`bits`), planar or `interleaved`.
#include "kernels/reduce/measures.hpp"

#include <random>

#include "bench/harness.hpp"
#include "tests/kernels/reduce/scene.hpp"

namespace cudatensor::bench {
namespace {

constexpr int64_t kChannels = 3;
constexpr int kBins = 256;

struct Problem {
  explicit Problem(Trial& trial)
      : images(trial.parameter("images")),
        scene(trial.parameter("bits") == 8 ? DType::uint8 : DType::float32,
              {images, kChannels, trial.parameter("side"), trial.parameter("side")},
              trial.parameter("interleaved") != 0,
              [engine = std::minstd_rand(1)](int64_t, int64_t) mutable { return engine() % 256; }),
        memory(scene.bytes.size(), trial.stream()),
        view(scene.view(memory.data())) {
    copy_bytes(scene.bytes.data(), memory.data(), memory.size(), trial.stream());
  }

  DeviceTensor<double, 2> result(Trial& trial) const {
    return trial.to_device(std::vector<double>(images * kChannels, -1), {images, kChannels});
  }

  /// The reference is slow, so the last plane stands for all.
  std::vector<double> last_plane() const {
    return scene.pixels(images - 1, kChannels - 1, images - 1);
  }

  int64_t images;
  test::Scene scene;
  Allocation memory;
  AnyConstTensor view;
};

bool ends_with(const DeviceTensor<double, 2>& found, double expected) {
  return std::abs(to_host(found.view(), found.stream()).back() - expected) <= 1e-12 * expected;
}

void time_histogram(Trial& trial) {
  const Problem p(trial);
  const std::vector<HistogramRange> ranges(kChannels, {0, 255});
  DeviceTensor<int64_t, 3> counts({p.images, kChannels, kBins}, trial.stream());
  const auto is_right = [&] {
    const auto expected = test::naive_histogram(p.last_plane(), ranges.back(), kBins);
    const auto found = to_host(counts.view(), trial.stream());
    return std::equal(expected.rbegin(), expected.rend(), found.rbegin());
  };
  trial.set_floor_bytes(p.memory.size());
  trial.measure(
      [&] { image_histogram(p.view, p.scene.coverage, ranges, counts.view(), trial.stream()); },
      is_right);
}

void time_sharpness(Trial& trial) {
  const Problem p(trial);
  auto result = p.result(trial);
  const double expected = test::naive_variance(p.scene.laplacians(p.images - 1, kChannels - 1));
  trial.set_floor_bytes(p.memory.size());
  trial.measure([&] { sharpness(p.view, p.scene.coverage, result.view(), trial.stream()); },
                [&] { return ends_with(result, expected); });
}

// Against black frames, and with the copy that the next batch needs.
void time_motion(Trial& trial) {
  const Problem p(trial);
  const Allocation previous(p.memory.size(), trial.stream());
  const Allocation copies(p.memory.size(), trial.stream());
  zero_bytes(previous.data(), previous.size(), trial.stream());
  std::vector<MotionLink> links(p.images);
  for (int64_t i = 0; i < p.images; ++i) {
    links[i] = {static_cast<std::byte*>(previous.data()) + i * p.scene.image_bytes(),
                static_cast<std::byte*>(copies.data()) + i * p.scene.image_bytes()};
  }
  auto difference = p.result(trial);
  auto changed = p.result(trial);
  const Motion results{difference.view(), changed.view()};
  const std::vector<double> thresholds(kChannels, 25.5);
  trial.set_floor_bytes(3 * p.memory.size());
  trial.measure(
      [&] { motion(p.view, p.scene.coverage, links, thresholds, results, trial.stream()); },
      [&] { return ends_with(difference, test::naive_mean(p.last_plane())); });
}

const Family kHistogram("histogram", {{"ours", time_histogram}});
const Family kSharpness("sharpness", {{"ours", time_sharpness}});
const Family kMotion("motion", {{"ours", time_motion}});

}  // namespace
}  // namespace cudatensor::bench
