#include "kernels/detect/detect.hpp"

#include <random>

#include "bench/harness.hpp"

namespace cudatensor::bench {
namespace {

constexpr int64_t kClasses = 80;
constexpr int64_t kAnchors = 8400;
constexpr int64_t kCapacity = 300;
constexpr int kViews = 10;  // The anchors that see each object.

// A YOLOv8 head, whose objects lie apart on a grid. torch_peers.py makes the same.
std::vector<float> make_head(int64_t frames, int64_t objects) {
  std::mt19937 engine;
  std::uniform_real_distribution<float> unit;
  std::vector<float> items(frames * (4 + kClasses) * kAnchors);
  for (float& item : items) item = 0.05F * unit(engine);
  const Tensor<float, 3> head(items.data(), {frames, 4 + kClasses, kAnchors});
  for (int64_t frame = 0; frame < frames; ++frame) {
    for (int64_t i = 0; i < objects * kViews; ++i) {
      const int64_t object = i / kViews;
      const int64_t row = object / 20;
      const auto column = head[frame].swap_axes(0, 1)[i * kAnchors / (objects * kViews)];
      column[0] = static_cast<float>(16 + 32 * (object % 20)) + unit(engine);
      column[1] = static_cast<float>(16 + 32 * row) + unit(engine);
      column[2] = column[3] = 28;
      column[4 + object % kClasses] = 0.3F + 0.7F * unit(engine);
    }
  }
  return items;
}

void our_detection(Trial& trial) {
  const int64_t frames = trial.parameter("batch");
  const int64_t objects = trial.parameter("objects");
  const Stream& stream = trial.stream();
  const std::vector<float> items = make_head(frames, objects);
  const auto head = trial.to_device(items, {frames, 4 + kClasses, kAnchors});
  const auto rows = head.view().swap_axes(1, 2);
  DeviceTensor<int32_t, 1> count({frames}, stream);
  DeviceTensor<float, 3> boxes({frames, kCapacity, 4}, stream);
  DeviceTensor<float, 2> scores({frames, kCapacity}, stream);
  DeviceTensor<int32_t, 2> classes({frames, kCapacity}, stream);
  const std::vector<BoxMapping> mappings(frames, {{3, 0, 0, 0, 3, 0}, {1920, 1920}});

  // Each object is found once, with its class.
  const auto is_right = [&] {
    const std::vector<float> edges = to_host(boxes.view(), stream);
    const std::vector<int32_t> found = to_host(classes.view(), stream);
    std::vector<int> times(frames * objects);
    for (int64_t i = 0; i < frames * kCapacity; ++i) {
      const int64_t object =
          static_cast<int>(edges[4 * i + 1] / 96) * 20 + static_cast<int>(edges[4 * i] / 96);
      if (i % kCapacity < objects && object < objects && found[i] == object % kClasses)
        ++times[i / kCapacity * objects + object];
    }
    return std::ranges::count(times, 1) == frames * objects &&
           std::ranges::count(to_host(count.view(), stream), objects) == frames;
  };
  trial.set_floor_bytes(std::ssize(items) * size_of(DType::float32));
  trial.measure(
      [&] {
        detect({.boxes = rows.slice(2, 0, 4),
                .scores = rows.slice(2, 4, 4 + kClasses),
                .coding = BoxCoding::center},
               mappings, {count.view(), boxes.view(), scores.view(), classes.view()}, {.iou = 0.7F},
               stream);
      },
      is_right);
}

const Family kDetect("detect", {{"ours", our_detection}});

}  // namespace
}  // namespace cudatensor::bench
