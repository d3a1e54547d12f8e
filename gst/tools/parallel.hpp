#pragma once

#include <future>
#include <vector>

namespace cudatensor::gst {

/// Calls `work(i)` for each i below `count`, on all cores. Each future is ready, and holds its
/// call's result or exception.
template <class Work>
auto in_parallel(size_t count, const Work& work) {
  using Result = decltype(work(count));
  std::vector<std::future<Result>> results(count);
#pragma omp parallel for schedule(dynamic)
  for (size_t i = 0; i < count; ++i) {
    std::packaged_task<Result(size_t)> task(work);
    results[i] = task.get_future();
    task(i);
  }
  return results;
}

}  // namespace cudatensor::gst
