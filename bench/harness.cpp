// Usage: kernel_bench [Google Benchmark's flags] ROW,FAMILY[,PARAMETER=NUMBER]...
#include "bench/harness.hpp"

#include <benchmark/benchmark.h>

#include <chrono>
#include <iostream>
#include <memory>
#include <random>
#include <sstream>

#include "tensor/cuda_check.cuh"

namespace cudatensor::bench {
namespace {

// torch_peers.py times by the same method, with the same three numbers.
constexpr int kRuns = 30;
constexpr size_t kFlushBytes = size_t{512} << 20;
// One read empties the L2. The others keep the GPU busy until the host has queued all of a run, so
// that events time the GPU alone for every contender. The host's time is reported beside it.
constexpr int kFlushReads = 4;

std::map<std::string, std::vector<Contender>>& families() {
  static std::map<std::string, std::vector<Contender>> by_name;
  return by_name;
}

auto timing_event() {
  cudaEvent_t event = nullptr;
  check_cuda(cudaEventCreate(&event), "cannot create an event");
  return std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)>(event, cudaEventDestroy);
}

double median(std::vector<double> samples) {
  std::sort(samples.begin(), samples.end());
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

void copy_on_gpu(Trial& trial) {
  constexpr size_t kBytes = size_t{1} << 30;
  const Allocation from(kBytes, trial.stream());
  const Allocation to(kBytes, trial.stream());
  trial.set_floor_bytes(2 * kBytes);
  trial.measure([&] { copy_bytes(from.data(), to.data(), kBytes, trial.stream()); },
                [] { return true; });
}

const Family kCopy("copy", {{"CUDA", copy_on_gpu}});

void add_row(const std::string& argument, const Stream& stream) {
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
    const auto run = [=](benchmark::State& state) {
      Trial trial(state, parameters, stream);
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

void describe(const Device& device) {
  int runtime = 0;
  check_cuda(cudaRuntimeGetVersion(&runtime), "cannot read CUDA's version");
  benchmark::AddCustomContext("gpu", device.info().name);
  benchmark::AddCustomContext("cuda", concat(runtime / 1000, '.', runtime % 1000 / 10));
}

}  // namespace

Family::Family(const std::string& name, std::vector<Contender> contenders) {
  families()[name] = std::move(contenders);
}

int64_t Trial::parameter(const std::string& name) const {
  require(parameters_.count(name) == 1, "the row lacks the parameter ", name);
  return parameters_.at(name);
}

void Trial::set_floor_bytes(int64_t bytes) {
  state_.counters["floor_bytes"] = static_cast<double>(bytes);
}

void Trial::report_absent() { state_.SkipWithError("absent"); }

void Trial::measure(const std::function<void()>& work, const std::function<bool()>& is_right) {
  work();
  stream_.synchronize();
  if (!is_right()) {
    state_.SkipWithError("wrong result");
    return;
  }

  const Allocation flush(kFlushBytes, stream_);
  zero_bytes(flush.data(), kFlushBytes, stream_);
  const auto start = timing_event();
  const auto stop = timing_event();
  while (state_.KeepRunning()) {
    std::vector<double> gpu_seconds;
    std::vector<double> host_seconds;
    for (int run = 0; run < kRuns; ++run) {
      for (int read = 0; read < kFlushReads; ++read) read_on_gpu(flush, stream_);
      check_cuda(cudaEventRecord(start.get(), stream_.handle()), "cannot record an event");
      const auto called = std::chrono::steady_clock::now();
      work();
      const std::chrono::duration<double> on_host = std::chrono::steady_clock::now() - called;
      check_cuda(cudaEventRecord(stop.get(), stream_.handle()), "cannot record an event");
      stream_.synchronize();

      float milliseconds = 0;
      check_cuda(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()), "cannot time a run");
      gpu_seconds.push_back(milliseconds * 1e-3);
      host_seconds.push_back(on_host.count());
    }
    state_.SetIterationTime(median(gpu_seconds));
    state_.counters["host_us"] = median(host_seconds) * 1e6;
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
  const Stream stream(Device::cuda());
  const DeviceScope scope(stream.device());
  bench::describe(stream.device());
  for (int i = 1; i < argc; ++i) bench::add_row(argv[i], stream);
  benchmark::RunSpecifiedBenchmarks();
  benchmark::ClearRegisteredBenchmarks();  // They hold the stream, which must not outlive CUDA.
  return 0;
} catch (const std::exception& error) {
  std::cerr << "kernel_bench: " << error.what() << '\n';
  return 1;
}
