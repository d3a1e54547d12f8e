#include "tensor/faults.hpp"

namespace cudatensor::faults {
namespace {

std::atomic<int64_t> next_call;  // The first to fail is number 0.
std::atomic<int64_t> failing_calls;

}  // namespace

std::atomic<bool> detail::is_injecting;
std::atomic<int64_t> detail::blocks;

bool detail::count_call() {
  const int64_t call = next_call++;
  return call >= 0 && call < failing_calls;
}

void inject(int64_t skipped, int64_t count) {
  next_call = -skipped;
  failing_calls = count;
  detail::is_injecting = true;
}

bool end_injection() { return detail::is_injecting.exchange(false) && next_call > 0; }

int64_t live_blocks() { return detail::blocks; }

}  // namespace cudatensor::faults
