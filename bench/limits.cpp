// What the hardware can do at best, from which the other rows get their floors and limits.
#include "bench/gpu.hpp"
#include "bench/harness.hpp"

namespace cudatensor::bench {
namespace {

void time_copy(Trial& trial, MemorySpace source) {
  const int64_t bytes = trial.parameter("bytes");
  const Allocation from(bytes, trial.stream(), source);
  const Allocation to(bytes, trial.stream());
  trial.measure([&] { copy_bytes(from.data(), to.data(), bytes, trial.stream()); },
                [] { return true; });
}

void time_launch(Trial& trial) {
  if constexpr (kWithCuda)
    trial.measure([&] { launch_nothing(trial.stream()); }, [] { return true; });
}

const Family kLaunch("launch", {{"CUDA", time_launch}});
const Family kCopy("copy", {{"CUDA", [](Trial& trial) { time_copy(trial, MemorySpace::device); }}});
const Family kUpload("upload",
                     {{"CUDA", [](Trial& trial) { time_copy(trial, MemorySpace::pinned); }}});

}  // namespace
}  // namespace cudatensor::bench
