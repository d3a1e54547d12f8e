// Usage: pipeline_bench [--memory]
// Prints GStreamer's version. Then runs the pipeline on each line of its input, and answers with a
// line of JSON: the time until all its sinks have a buffer and from then until its end, or null if
// one of its elements is not installed, or the error that it ran into. With --memory, also the
// bytes in use as it ran.
#include <ctime>
#include <iostream>
#include <nlohmann/json.hpp>

#include "bench/gpu.hpp"
#include "bench/pipeline.hpp"

namespace cudatensor::bench {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

nlohmann::json memory_now() {
  nlohmann::json bytes{{"host", resident_bytes()}};
  if constexpr (kWithCuda) bytes["device"] = memory_in_use(Device::cuda());
  return bytes;
}

nlohmann::json measure(const std::string& description, bool watches_memory) try {
  nlohmann::json report;
  const auto note_memory = [&] {
    if (watches_memory) report["memory"].push_back(memory_now());
  };
  const Pipeline pipeline(description);
  note_memory();
  const Clock::time_point made = Clock::now();
  pipeline.preroll();

  const Clock::time_point start = Clock::now();
  report["start_seconds"] = std::chrono::duration<double>(start - made).count();
  const std::clock_t cpu_start = std::clock();
  pipeline.play();
  while (!pipeline.has_ended(50ms)) {
    require(Clock::now() - start < Pipeline::kPatience, "the pipeline does not end");
    note_memory();
  }
  report["seconds"] = std::chrono::duration<double>(Clock::now() - start).count();
  report["cpu_seconds"] = static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC;
  note_memory();
  return report;
} catch (const Absent&) {
  return nullptr;
} catch (const Error& error) {
  return {{"error", error.what()}};
}

}  // namespace
}  // namespace cudatensor::bench

int main(int argc, char** argv) try {
  gst_init(&argc, &argv);
  const bool watches_memory = argc == 2 && std::string_view(argv[1]) == "--memory";
  cudatensor::require(argc == 1 || watches_memory, "usage: pipeline_bench [--memory] <PIPELINES");
  std::cout << cudatensor::gst::take_string(gst_version_string()) << std::endl;
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << cudatensor::bench::measure(line, watches_memory) << std::endl;
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "pipeline_bench: " << error.what() << '\n';
  return 1;
}
