// In a build with tests, this is part of libcudatensor.
#include "tests/support/faults.hpp"

#include <atomic>

#include "tensor/faults.hpp"

namespace cudatensor::faults {
namespace {

std::atomic<bool> is_injecting;
std::atomic<int64_t> next_call;  // The first to fail is number 0.
std::atomic<int64_t> failing_calls;
std::atomic<int64_t> blocks;

}  // namespace

bool is_due() {
  if (!is_injecting.load(std::memory_order_relaxed)) return false;
  const int64_t call = next_call++;
  return call >= 0 && call < failing_calls;
}

void count_blocks(int change) { blocks += change; }

void inject(int64_t skipped, int64_t count) {
  next_call = -skipped;
  failing_calls = count;
  is_injecting = true;
}

bool end_injection() { return is_injecting.exchange(false) && next_call > 0; }

int64_t live_blocks() { return blocks; }

}  // namespace cudatensor::faults
