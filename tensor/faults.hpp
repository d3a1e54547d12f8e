// Makes allocations and CUDA calls fail on purpose, to test what follows a failure.
#pragma once

#include <atomic>
#include <cstdint>

namespace cudatensor::faults {

/// In any thread, the next `skipped` allocations and CUDA calls succeed, and the `count` after them
/// fail. A CUDA call is made all the same, and only its status is replaced.
void inject(int64_t skipped, int64_t count = 1);

/// Ends the injection, and returns whether any call failed by it.
bool end_injection();

/// How many blocks of memory exist now, in all spaces and pools.
int64_t live_blocks();

namespace detail {

extern std::atomic<bool> is_injecting;
extern std::atomic<int64_t> blocks;
bool count_call();

}  // namespace detail

/// Each allocation and each check of a CUDA call asks this once.
inline bool is_due() {
  return detail::is_injecting.load(std::memory_order_relaxed) && detail::count_call();
}

}  // namespace cudatensor::faults
