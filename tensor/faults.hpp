// Where tests make allocations and CUDA calls fail. Only a build with tests holds the code that
// does so, tests/support/faults.cpp. In any other build these do nothing.
#pragma once

namespace cudatensor::faults {

/// Each allocation and each check of a CUDA call asks this once.
bool is_due();

/// A block of memory has been made (1) or freed (-1).
void count_blocks(int change);

}  // namespace cudatensor::faults
