// Makes allocations and CUDA calls fail on purpose, to test what follows a failure.
#pragma once

#include <cstdint>

namespace cudatensor::faults {

/// In any thread, the next `skipped` allocations and CUDA calls succeed, and the `count` after them
/// fail. A CUDA call is made all the same, and only its status is replaced.
void inject(int64_t skipped, int64_t count = 1);

/// Ends the injection, and returns whether any call failed by it.
bool end_injection();

/// How many blocks of memory exist now, in all spaces and pools.
int64_t live_blocks();

}  // namespace cudatensor::faults
