// Usage: model_bench MODEL BATCH SIDE
// Times a model alone, as a CUDA graph. Prints the microseconds for a run as JSON: "queued" with
// many under way, and "awaited" with the host waiting for each.
#include <gst/gst.h>

#include <chrono>
#include <iostream>
#include <nlohmann/json.hpp>

#include "gst/elements/analyze/infer/session.hpp"
#include "tensor/copy.hpp"
#include "tensor/device_tensor.hpp"
#include "tensor/graph.hpp"

namespace cudatensor::bench {
namespace {

constexpr int kRuns = 200;

nlohmann::json measure(const std::string& path, int64_t batch, int64_t side) {
  gst::Session session({path, gst::Provider::cuda, Device::cuda(), {}, true});
  const Stream& stream = session.stream();
  DeviceTensor<float, 4> images({batch, 3, side, side}, stream);
  zero_bytes(images.data(), images.count() * sizeof(float), stream);
  const AnyTensor input = images.view();
  session.run({&input, 1});
  const Shape shape = session.run({&input, 1}).views.front().shape();
  const Allocation memory(shape.count() * sizeof(float), stream);
  const AnyTensor output(memory.data(), DType::float32, shape);
  const Graph graph(stream, [&] { session.queue({&input, 1}, {&output, 1}); });

  const auto time = [&](bool waits_for_each) {
    const auto start = std::chrono::steady_clock::now();
    for (int run = 0; run < kRuns; ++run) {
      graph.launch(stream);
      if (waits_for_each) stream.synchronize();
    }
    stream.synchronize();
    const auto took = std::chrono::steady_clock::now() - start;
    return std::chrono::duration<double, std::micro>(took).count() / kRuns;
  };
  graph.launch(stream);
  stream.synchronize();
  return {{"queued", time(false)}, {"awaited", time(true)}};
}

}  // namespace
}  // namespace cudatensor::bench

int main(int argc, char** argv) try {
  gst_init(&argc, &argv);
  cudatensor::require(argc == 4, "usage: model_bench MODEL BATCH SIDE");
  std::cout << cudatensor::bench::measure(argv[1], std::stoi(argv[2]), std::stoi(argv[3])) << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << "model_bench: " << error.what() << '\n';
  return 1;
}
