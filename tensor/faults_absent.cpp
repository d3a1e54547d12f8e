#include "tensor/faults.hpp"

namespace cudatensor::faults {

bool is_due() { return false; }

void count_blocks(int /*change*/) {}

}  // namespace cudatensor::faults
