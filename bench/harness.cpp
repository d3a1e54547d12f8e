// Usage: kernel_bench [Google Benchmark's flags] [--cpu] ROW,FAMILY[,PARAMETER=NUMBER]...
// With no arguments it names the GPU, or says why there is none.
#include "bench/harness.hpp"

#include <benchmark/benchmark.h>
#include <sys/file.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <memory>
#include <random>
#include <span>
#include <sstream>

#include "bench/gpu.hpp"

namespace cudatensor::bench {
namespace {

// The sweep sets these, for the peers in Python too.
const char* setting(const char* name, const char* fallback) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : fallback;
}

// Several programs may prepare and check at once. Only the holder of this lock times.
auto take_turn() {
  const char* path = setting("CUDATENSOR_BENCH_LOCK", "/proc/self/exe");
  std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path, "r"), std::fclose);
  require(file && flock(fileno(file.get()), LOCK_EX) == 0, "cannot lock ", path);
  return file;
}

std::map<std::string, std::vector<Contender>>& families() {
  static std::map<std::string, std::vector<Contender>> by_name;
  return by_name;
}

double median(std::vector<double> samples) {
  std::sort(samples.begin(), samples.end());
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

Timings time_runs(const std::function<void()>& work, const Stream& stream) {
  const int runs = std::max(std::stoi(setting("CUDATENSOR_BENCH_RUNS", "30")), 1);
  const auto turn = take_turn();
  if constexpr (kWithCuda) {
    if (stream.is_cuda()) return time_on_gpu(work, runs, stream);
  }
  std::vector<double> seconds;
  for (int run = 0; run < runs; ++run) {
    const auto start = std::chrono::steady_clock::now();
    work();
    seconds.push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return {seconds, seconds};
}

// Returns the most bytes held on the GPU meanwhile, inputs and outputs included.
size_t run_once(const std::function<void()>& work, const Stream& stream) {
  if constexpr (kWithCuda) {
    if (stream.is_cuda()) return peak_allocation(work, stream);
  }
  work();
  return 0;
}

void add_row(const std::string& argument, const Device& device) {
  std::istringstream fields(argument);
  std::string row;
  std::string family;
  std::getline(std::getline(fields, row, ','), family, ',');
  require(families().count(family) == 1, "'", argument, "' names no known family of benchmarks");

  Parameters parameters;
  for (std::string name; std::getline(fields, name, '='); fields.ignore()) {
    require(!(fields >> parameters[name]).fail(), "'", argument, "' gives no number for ", name);
  }

  for (const Contender& contender : families()[family]) {
    if (!device.is_cuda() && contender.name != "ours") continue;
    const auto run = [=](benchmark::State& state) {
      // A new stream has no scratch memory left from the last row.
      Trial trial(state, parameters, Stream(device));
      contender.run(trial);
      if (state.iterations() == 0 && !state.error_occurred()) state.SkipWithError("unsuited");
    };
#ifndef __clang_analyzer__  // It does not see the library take ownership, and reports a leak.
    benchmark::RegisterBenchmark(concat(row, '/', contender.name).c_str(), run)
        ->Iterations(1)
        ->UseManualTime()
        ->Unit(benchmark::kMicrosecond);
#endif
  }
}

std::string describe(const Device& device) {
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return concat(device.info().name, ", CUDA ", cuda_version());
  }
  return device.info().name;
}

}  // namespace

Family::Family(const std::string& name, const std::vector<Contender>& contenders) {
  for (const Contender& contender : contenders) families()[name].push_back(contender);
}

int64_t Trial::parameter(const std::string& name) const {
  require(parameters_.count(name) == 1, "the row lacks the parameter ", name);
  return parameters_.at(name);
}

int64_t Trial::parameter(const std::string& name, int64_t fallback) const {
  return parameters_.count(name) == 1 ? parameters_.at(name) : fallback;
}

void Trial::set_floor_bytes(int64_t bytes) {
  state_.counters["floor_bytes"] = static_cast<double>(bytes);
}

void Trial::report_absent() { state_.SkipWithError("absent"); }

void Trial::measure(const std::function<void()>& work, const std::function<bool()>& is_right) {
  state_.counters["device_bytes"] = static_cast<double>(run_once(work, stream_));
  if (!is_right()) {
    state_.SkipWithError("wrong result");
    return;
  }

  while (state_.KeepRunning()) {
    const Timings timings = time_runs(work, stream_);
    state_.SetIterationTime(median(timings.work));
    state_.counters["host_us"] = median(timings.call) * 1e6;
  }
}

std::vector<float> random_floats(int64_t count) {
  std::mt19937 engine(1);
  std::normal_distribution<float> normal;
  std::vector<float> items(count);
  for (float& item : items) item = normal(engine);
  return items;
}

}  // namespace cudatensor::bench

int main(int argc, char** argv) try {
  using namespace cudatensor;
  benchmark::Initialize(&argc, argv);
  const std::span<char*> arguments(argv + 1, argv + argc);
  const bool on_cpu = !arguments.empty() && std::string_view(arguments[0]) == "--cpu";
  const Device device = on_cpu ? Device::cpu() : Device::cuda();
  const DeviceScope scope(device);
  if (arguments.empty()) {
    std::cout << bench::describe(device) << '\n';
    return 0;
  }
  for (const char* row : arguments.subspan(on_cpu ? 1 : 0)) bench::add_row(row, device);
  benchmark::RunSpecifiedBenchmarks();
  benchmark::ClearRegisteredBenchmarks();  // They hold the device, which must not outlive CUDA.
  return 0;
} catch (const std::exception& error) {
  std::cerr << "kernel_bench: " << error.what() << '\n';
  return 1;
}
