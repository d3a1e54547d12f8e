// What the benchmarks ask of CUDA itself.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tensor/stream.hpp"

namespace cudatensor::bench {

/// In seconds, one for each run.
struct Timings {
  std::vector<double> work;
  std::vector<double> call;  ///< What the host spent on asking for it.
};

/// Times `work`, which queues on `stream`, between events and with a cold L2.
Timings time_on_gpu(const std::function<void()>& work, int runs, const Stream& stream);

void launch_nothing(const Stream& stream);

/// Such as "13.0".
std::string cuda_version();

/// The most bytes that this program has allocated on the GPU at any time during `work`.
size_t peak_allocation(const std::function<void()>& work, const Stream& stream);

/// The bytes of the GPU's memory that are in use, by anyone.
size_t memory_in_use(const Device& device);

}  // namespace cudatensor::bench
